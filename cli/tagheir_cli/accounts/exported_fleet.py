"""The accounts and Regions of one export, or of a folder of them."""

from pathlib import Path

import click

from tagheir.model import Ref
from tagheir_cli.accounts.account import Choices
from tagheir_cli.accounts.export_format import Header
from tagheir_cli.accounts.exported import ExportedAccount, read_export, read_header
from tagheir_cli.accounts.fleet import Fleet, PlaceFailure
from tagheir_cli.accounts.places import ALL, NO_UNIT, Place
from tagheir_cli.basics import terminal
from tagheir_cli.basics.errors import Failure
from tagheir_cli.basics.flags import Narrowing


def exported_fleet(choices: Choices, path: str, only: Narrowing) -> Fleet[ExportedAccount]:
    common = choices.common
    if choices.cluster_access is not None:
        raise click.UsageError("give --cluster-access to `export`, and not with --from.")
    if common.spread:
        raise click.UsageError(
            "--from reads what was exported, so it does not go with --accounts, --ou or --regions. "
            "Give it one of the folder's files, or export again with those flags."
        )
    is_folder = Path(path).is_dir()
    headers = _in_folder(Path(path)) if is_folder else {path: read_header(path)}
    chosen = {f: header for f, header in headers.items() if common.region in (None, header.region)}
    if not chosen:
        regions = ", ".join(sorted({header.region for header in headers.values()}))
        raise Failure(f"{path} is an export of {regions}. Drop --region.")
    if is_folder and not only.ids:
        return _of_many(choices, chosen, list(headers.values()))
    file = _holding(only, list(chosen)) if is_folder else path
    terminal.note(f"From an export of account {chosen[file].account}, made {chosen[file].made}.")
    return Fleet(ExportedAccount(choices, file, chosen[file]))


def _in_folder(folder: Path) -> dict[str, Header]:
    if not (files := sorted(map(str, folder.glob("[!.]*.jsonl")))):
        raise Failure(f"{folder} holds no export. Give the folder that `export --accounts` wrote.")
    return {file: read_header(file) for file in files}


def _holding(only: Narrowing, files: list[str]) -> str:
    """The file that has the first id. If none has, any will do to report that it is missing."""
    name = ref.id if (ref := Ref.parse(only.ids[0].strip())) else None
    found = [file for file in files if name in read_export(file).by_id]
    if len(found) > 1:
        raise Failure(f"both {found[0]} and {found[1]} have {name}. Give --from one of them.")
    return (found or files)[0]


def _of_many(
    choices: Choices, chosen: dict[str, Header], every: list[Header]
) -> Fleet[ExportedAccount]:
    files: dict[tuple[str, str], str] = {}
    for file, header in chosen.items():
        if (other := files.setdefault((header.account, header.region), file)) != file:
            raise Failure(f"{other} and {file} are of one account and Region. Keep one of them.")

    def visit(place: Place) -> ExportedAccount:
        file = files[place.account, place.region]
        return ExportedAccount(choices, file, chosen[file])

    places = [Place(h.account, h.region, h.name, h.unit or NO_UNIT) for h in chosen.values()]
    times = sorted(header.made for header in chosen.values())
    terminal.note(f"From {len(places):,} exports, made between {times[0]} and {times[-1]}.")
    fleet = Fleet(visit(places[0]), visit, sorted(places, key=str))
    newest = max(every, key=lambda header: header.run or "")
    present = sum(header.run == newest.run for header in every)
    if newest.run is None:
        terminal.note("An earlier release made them, so nothing shows whether any is missing.")
    elif present < newest.files_in_run:
        cause = (
            f"the folder has only {present:,} of the {newest.files_in_run:,} files that its last "
            "export was to write. Run that export again."
        )
        fleet.failures.append(PlaceFailure(Place(ALL, ALL), cause))
    elif present < len(every):
        terminal.warn("some of the files are left from an earlier export, and are counted too.")
    return fleet
