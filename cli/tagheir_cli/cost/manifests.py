"""Chooses the files that hold one month once.

Each refresh of an export repeats its whole month, and earlier refreshes may be kept beside it.
Only the month's manifest says which files are current.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from tagheir_cli.basics.errors import Failure
from tagheir_cli.cost.places import Place

_DATA_ENDINGS = (".parquet", ".csv", ".gz", ".zip")
# The folders in which the two generations of export, and the form made for Athena, keep a month.
_MONTH_FOLDER = re.compile(
    r"/(?:BILLING_PERIOD=(\d{4})-(\d\d)|(\d{4})(\d\d)01-\d{8}|year=(\d{4})/month=(\d\d?))(?=/)",
    re.IGNORECASE,
)
_STARTS_WITH_A_TIME = re.compile(r"\d{4}-?\d\d-?\d\dT")


@dataclass(frozen=True)
class BillFile:
    place: Place
    name: str


@dataclass(frozen=True)
class Chosen:
    files: list[BillFile]
    # The months that the folders' names show, which may be more than were chosen.
    months: list[str]
    warnings: list[str]


def choose_files(places: Sequence[tuple[str, Place]], month: str | None) -> Chosen:
    """Those of the month, by default the latest, and those whose path does not show a month."""
    listed = [(place, _current(given, place)) for given, place in places]
    months = sorted({found for _, names in listed for name in names if (found := _month(name))})
    # A month's manifest comes last, so one that has none yet may still be arriving.
    vouched = {_month(name) for _, names in listed for name in names if _is_manifest(name)}
    wanted = month or max(filter(None, vouched or months), default=None)
    files = {
        data: BillFile(place, data)
        for place, names in listed
        for name in names
        if _month(name) in (None, wanted)
        for data in (_listed_in(place, name) if _is_manifest(name) else [name])
    }
    is_unvouched = vouched and wanted in months and wanted not in vouched
    warnings = [f"{wanted} has no manifest yet, so it may be incomplete."] if is_unvouched else []
    return Chosen(list(files.values()), months, warnings)


def _month(name: str) -> str | None:
    found = _MONTH_FOLDER.search(name)
    year, month = filter(None, found.groups()) if found else ("", "")
    return f"{year}-{month:0>2}" if found else None


def _is_manifest(name: str) -> bool:
    # Beside a legacy report there may be one for Redshift and one for QuickSight.
    return name.lower().endswith("-manifest.json")


def _current(given: str, place: Place) -> list[str]:
    """Each month's manifest, or where there is none the data files."""
    names = place.names()
    if len(names) == 1:
        return names
    # By export and month. A folder may hold the exports of several payers.
    manifests: dict[tuple[str, str, str | None], list[str]] = defaultdict(list)
    for name in filter(_is_manifest, names):
        export = name[: found.start()] if (found := _MONTH_FOLDER.search(name)) else ""
        manifests[export, PurePosixPath(name).name, _month(name)].append(name)
    covered = {None, *(month for *_, month in manifests)} if manifests else set()
    data = [
        name
        for name in names
        if name.lower().endswith(_DATA_ENDINGS) and _month(name) not in covered
        if not PurePosixPath(name).name.startswith(".")
    ]
    if not (data or manifests):
        raise Failure(f"{given} holds no Parquet or CSV file. Give a bill, or its export's folder.")
    return [*map(_latest, manifests.values()), *data]


def _latest(manifests: list[str]) -> str:
    paths = list(map(PurePosixPath, manifests))
    # AWS keeps a copy of the current manifest above those of the refreshes.
    depth = min(len(path.parts) for path in paths)
    highest = [
        name for name, path in zip(manifests, paths, strict=True) if len(path.parts) == depth
    ]
    folders = [PurePosixPath(name).parent.name for name in highest]
    if len(highest) > 1 and not all(map(_STARTS_WITH_A_TIME.match, folders)):
        raise Failure(
            f"nothing says which is current: {highest[0]} or {highest[1]}. Copy the month's own "
            "manifest too, or give the folder of one refresh."
        )
    return max(highest)


def _listed_in(place: Place, manifest: str) -> Iterator[str]:
    try:
        fields = json.loads(place.fetch(manifest).read_bytes())
        keys = fields["dataFiles"] if "dataFiles" in fields else fields["reportKeys"]
        endings = [
            key[found.start() :] if (found := _MONTH_FOLDER.search(key)) else "" for key in keys
        ]
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise Failure(f"the manifest {manifest} is damaged. Download it again.") from error
    names = place.names()
    for key, ending in zip(keys, endings, strict=True):
        # The export may have been copied anywhere, so only the path from the month onwards counts.
        beside = f"{manifest.rpartition('/')[0]}/{key.rpartition('/')[2]}"
        matches = [name for name in names if ending and name.endswith(ending)]
        if not (matches := matches or [name for name in names if name == beside]):
            raise Failure(
                f"{manifest} lists {key}, which is not there, so the month would be incomplete. "
                "Give the export's whole folder, and download it again if need be."
            )
        yield matches[0]
