from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from tagheir.model import Absence, Gap, Lineage, kinds
from tagheir.model.owner_types import OWNER_TYPES
from tagheir.policy import Policy
from tagheir_cli.errors import Failure
from tagheir_cli.export.records import FORMAT, Header
from tagheir_cli.export.saving import lines_of, read_account
from tagheir_cli.fleet.fleet import Fleet
from tagheir_cli.options import Common, PolicyChoice
from tagheir_cli.views import terminal
from tagheir_cli.views.terminal import counted, text
from tagheir_cli.workspace import Workspace


def run(common: Common, choice: PolicyChoice, file: str) -> int:
    if common.spread:
        return _for_many(Fleet(common, choice), Path(file))
    workspace = Workspace(common, choice)
    resources, warnings = _export(workspace, file)
    if common.output == "json":
        terminal.show_json({"file": file, "resources": resources, "warnings": warnings})
    else:
        place = f"account {workspace.aws.account}, Region {workspace.aws.region}"
        terminal.show(text(f"Wrote {counted(resources, 'resource')} of {place}, to {file}."))
    terminal.warn(*warnings)
    return 1 if warnings else 0


def _for_many(fleet: Fleet, folder: Path) -> int:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Failure(
            f"cannot make the folder {folder} ({error.strerror}). Name another."
        ) from error
    files, warnings, total = [], list[str](), 0
    for place, (resources, its_warnings) in fleet.each(
        "Exporting", lambda workspace, place: _export(workspace, str(folder / place.file_name))
    ):
        files.append(
            {**place.as_json, "file": str(folder / place.file_name), "resources": resources}
        )
        warnings += [f"{place}: {warning}" for warning in its_warnings]
        total += resources
    if fleet.home.common.output == "json":
        document = {"file": str(folder), "resources": total, "files": files, "warnings": warnings}
        terminal.show_json(document | fleet.as_json(bool(warnings)))
    else:
        terminal.show(
            text(
                f"Wrote {counted(total, 'resource')}, to {counted(len(files), 'file')} in {folder}."
            )
        )
    terminal.warn(*warnings)
    fleet.show_failures()
    return 1 if warnings or fleet.failures else 0


def _export(workspace: Workspace, file: str) -> tuple[int, list[str]]:
    """Returns the number of resources, and what the file lacks."""
    try:
        _check_replaceable(Path(file))
        header, lineages = read_account(workspace)
        # An earlier export stays whole until this one is.
        with click.open_file(file, "w", encoding="utf-8", atomic=True) as output:
            output.write("".join(f"{line}\n" for line in lines_of(header, lineages)))
    except OSError as error:
        raise Failure(f"cannot write {file} ({error.strerror}). Check its folder.") from error

    # A job that has always passed must not fail for want of a read that its policy never needs.
    policy = (workspace.policy_holder.stored.policy if header.policy else None) or Policy()
    lacks = set(_lacks(header, lineages, policy))
    warnings = sorted(cause for cause, matters in lacks if matters)
    for cause in sorted({cause for cause, _ in lacks}.difference(warnings)):
        terminal.note(f"The deployed policy does not need this, but another may: {cause}")
    if header.policy_error:
        warnings.append(f"it lacks the deployed policy: {header.policy_error}")
    return len(lineages), warnings


def _lacks(
    header: Header, lineages: Iterable[Lineage], policy: Policy
) -> Iterator[tuple[str, bool]]:
    """Each thing that could not be read, and whether that counts as a failure."""
    for kind, cause in header.unread.items():
        is_usual = not kinds.KINDS[kind].lists_children
        yield f"it lacks the kind {kind}: {cause}", is_usual or kind in policy.resources
    for lineage in lineages:
        gaps = [
            (
                lineage.parent,
                not lineage.is_further
                or (policy.follows_further_parents and lineage.resource.kind in policy.resources),
            )
        ]
        gaps += [
            (o.gap, OWNER_TYPES[o.type].by_default or o.type in policy.owners_to_read)
            for o in lineage.owners
        ]
        for gap, matters in gaps:
            if isinstance(gap, Gap) and gap.absence is Absence.UNREADABLE:
                yield gap.reason, matters


def _check_replaceable(path: Path) -> None:
    """`tagheir export policy.yaml` is an easy slip, and must not cost the policy."""
    if str(path) == "-":
        raise Failure("an export cannot go to standard output. Name a file.")
    if path.exists() and (not path.is_file() or path.stat().st_size):
        with path.open("rb") as existing:
            if not path.is_file() or FORMAT.encode() not in existing.read(100):
                raise Failure(f"{path} exists and is not an export. Choose another name.")
