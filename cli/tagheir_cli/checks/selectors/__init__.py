"""The account's own tag selectors: what backs up, retains or runs commands on what, by tag."""

from botocore.exceptions import BotoCoreError
from botocore.parsers import ResponseParserError

from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir_cli.checks.selectors import associations, backup, lifecycle, recycle_bin
from tagheir_cli.checks.selectors.selector import Selector

_READERS = {
    "AWS Backup": backup.read,
    "Data Lifecycle Manager": lifecycle.read,
    "Recycle Bin": recycle_bin.read,
    "Systems Manager": associations.read,
}


def read_selectors(aws: Aws) -> tuple[list[Selector], str | None]:
    """Those that could be read, and a note if some could not."""
    selectors: list[Selector] = []
    unread = []
    for service, read in _READERS.items():
        try:
            selectors += read(aws)
        except (AwsError, BotoCoreError, ResponseParserError) as error:
            cause = error.code if isinstance(error, AwsError) else type(error).__name__
            unread.append(f"{service} ({cause})")
    note = f"Could not read the tag selectors of {', '.join(unread)}, so those were not checked."
    return [selector for selector in selectors if selector.keys], note if unread else None
