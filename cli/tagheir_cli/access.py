"""Which kinds of resource the caller may list."""

from collections.abc import Iterable

from tagheir.aws.errors import AwsError, Fault
from tagheir.aws.gateway import Aws
from tagheir.aws.resources import api_for
from tagheir_cli.errors import is_about_credentials


def denied_kinds(aws: Aws, kinds: Iterable[str]) -> set[str]:
    """Costs a call for each kind."""
    denied = set()
    for kind in kinds:
        try:
            api_for(kind).page(aws, None)
        except AwsError as error:
            if error.fault is not Fault.DENIED or is_about_credentials(error):
                raise
            denied.add(kind)
    return denied
