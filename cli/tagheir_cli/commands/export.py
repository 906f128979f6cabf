from pathlib import Path

import click

from tagheir.model import Absence, Gap
from tagheir_cli.errors import Failure
from tagheir_cli.export.records import FORMAT
from tagheir_cli.export.saving import lines_of, read_account
from tagheir_cli.options import Common, PolicyChoice
from tagheir_cli.views import terminal
from tagheir_cli.views.terminal import counted, text
from tagheir_cli.workspace import Workspace


def run(common: Common, choice: PolicyChoice, file: str) -> int:
    try:
        _check_replaceable(Path(file))
        header, lineages = read_account(Workspace(common, choice))
        # An earlier export stays whole until this one is.
        with click.open_file(file, "w", encoding="utf-8", atomic=True) as output:
            output.write("".join(f"{line}\n" for line in lines_of(header, lineages)))
    except OSError as error:
        raise Failure(f"cannot write {file} ({error.strerror}). Check its folder.") from error
    gaps = (gap for each in lineages for gap in (each.parent, *(o.gap for o in each.owners)))
    warnings = [f"it lacks the kind {kind}: {cause}" for kind, cause in header.unread.items()]
    warnings += sorted(
        {gap.reason for gap in gaps if isinstance(gap, Gap) and gap.absence is Absence.UNREADABLE}
    )
    if header.policy_error:
        warnings.append(f"it lacks the deployed policy: {header.policy_error}")
    if common.output == "json":
        terminal.show_json({"file": file, "resources": len(lineages), "warnings": warnings})
    else:
        place = f"account {header.account}, Region {header.region}"
        terminal.show(text(f"Wrote {counted(len(lineages), 'resource')} of {place}, to {file}."))
    terminal.warn(*warnings)
    return 1 if warnings else 0


def _check_replaceable(path: Path) -> None:
    """`tagheir export policy.yaml` is an easy slip, and must not cost the policy."""
    if str(path) == "-":
        raise Failure("an export cannot go to standard output. Name a file.")
    if path.exists() and (not path.is_file() or path.stat().st_size):
        with path.open("rb") as existing:
            if not path.is_file() or FORMAT.encode() not in existing.read(100):
                raise Failure(f"{path} exists and is not an export. Choose another name.")
