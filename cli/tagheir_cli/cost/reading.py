"""Reads a bill's files, and refuses what would give a wrong total."""

import csv
import errno
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from tagheir.aws.gateway import Aws
from tagheir.policy.keys import Keys
from tagheir_cli.basics import terminal
from tagheir_cli.basics.errors import Failure
from tagheir_cli.basics.terminal import examples_of
from tagheir_cli.cost.bill import Bill, Month
from tagheir_cli.cost.database import Database, open_database
from tagheir_cli.cost.layouts import LACKS_A_COLUMN, NO_RESOURCE_IDS, NotUsable
from tagheir_cli.cost.limits import DATABASE_MEGABYTES, TooLarge
from tagheir_cli.cost.manifests import BillFile, choose_files, months_up_to
from tagheir_cli.cost.overlaps import check_no_overlap, missing_chunks
from tagheir_cli.cost.places import place_for
from tagheir_cli.cost.sums import Sums
from tagheir_cli.cost.tables import is_parquet, open_table

_DAMAGE = (duckdb.Error, ValueError, EOFError, OSError, csv.Error, zipfile.BadZipFile, zlib.error)
_ACTIVATE = (
    "Activate it under Cost allocation tags, in the management account's Billing console, and use "
    "a delivery from a day or two later."
)


@dataclass(frozen=True)
class Wanted:
    """Which part of a bill to read, and how."""

    # None for the latest. `months` counts back from it.
    month: str | None
    months: int
    basis: str
    measured: list[str]
    keys: Keys


def read_bill(given: Sequence[str], aws: Callable[[], Aws], wanted: Wanted) -> Bill:
    sums = Sums(wanted.basis, wanted.measured, wanted.keys)
    with TemporaryDirectory(prefix="tagheir-") as folder, open_database(Path(folder)) as database:
        places = [(name, place_for(name, aws, Path(folder))) for name in given]
        chosen = choose_files(places, wanted.month, wanted.months)
        with terminal.percent_progress("Reading the bill", len(chosen.files)) as show:
            for number, file in enumerate(chosen.files):
                database.on_progress = partial(show, number)
                with _explained(file.name):
                    _read(sums, database, file, Path(folder))

    read = sums.finish()
    known, last = sorted({*chosen.months, *read}), wanted.month or max(read, default="")
    if last not in read:
        others = [name for name in known if name != last]
        advice = f"Choose --month from {', '.join(others)}." if others else "Give an AWS bill."
        raise Failure(f"the bill has no AWS charges{f' for {last}' if last else ''}. {advice}")
    names = months_up_to(last, wanted.months)
    months = [read[name] for name in names if name in read]
    _check_whole(months)
    warnings = [*chosen.warnings, *_about_keys(months[-1], wanted.measured)]
    warnings += missing_chunks([file.name for file in chosen.files])
    if missing := [name for name in names if name not in read]:
        warnings.append(f"the bill has no charges for {', '.join(missing)}.")
    other_months = [name for name in known if name not in names]
    return Bill(months, other_months, wanted.basis, wanted.measured, warnings)


def _read(sums: Sums, database: Database, file: BillFile, scratch: Path) -> None:
    path = file.place.fetch(file.name)
    # What is unpacked or downloaded goes at once, so the disk needs room for one file.
    with TemporaryDirectory(dir=scratch) as own:
        is_bill = not file.is_doubtful or is_parquet(path)
        if is_bill and (table := open_table(database.connection, path, Path(own))):
            sums.add(database, file, table)
    if path.is_relative_to(scratch):
        path.unlink()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (NotUsable, TooLarge) as error:
        raise Failure(f"{name} {error}") from error
    except (duckdb.OutOfMemoryException, MemoryError) as error:
        raise Failure(
            f"there is too little memory to read {name}. A bill needs up to {DATABASE_MEGABYTES} "
            "MB, and 1 kB more for each resource in each month. Free some, or read fewer months."
        ) from error
    except PermissionError as error:
        raise Failure(f"cannot read {name}: {_first_line(error)}.") from error
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise Failure(
                f"the temporary folder has no room to unpack {name}. Set TMPDIR to a larger disk."
            ) from error
        if LACKS_A_COLUMN in str(error):
            raise Failure(f"{name} {str(error).partition('Error: ')[2]}.") from error
        raise Failure(
            f"{name} is damaged, or is not as AWS delivered it ({_first_line(error)}). "
            "Download it again, and do not save it from a spreadsheet."
        ) from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".")


def _check_whole(months: Sequence[Month]) -> None:
    if len(currencies := {name for month in months for name in month.currencies}) > 1:
        raise Failure(
            f"the bill mixes currencies ({', '.join(sorted(currencies))}), which cannot be "
            "added up. Give one payer's export at a time."
        )
    if not any(resource for _, resource in months[-1].charges):
        raise Failure(f"the bill {NO_RESOURCE_IDS}")
    for month in months:
        check_no_overlap(month)


def _about_keys(month: Month, measured: Sequence[str]) -> list[str]:
    """A map cannot show whether a key is inactive, or is only on no resource yet."""
    warnings = []
    for key in (key for key in measured if key not in month.keys_found):
        names = sorted(month.tag_names)
        remedy = f"{_ACTIVATE} The bill has: {examples_of(names, 100)}." if names else _ACTIVATE
        if any(name.startswith("user_") for name in names):
            remedy += " It spells a key such as CostCenter as user_cost_center; give the real key."
        if alike := [name for name in names if name.lower() == key.lower()]:
            remedy = f"It has {alike[0]}, and case matters. If {key} is right: {_ACTIVATE}"
        elif "," in key:
            remedy = "Give one key at a time: --key A --key B."
        if not month.has_tag_map:
            raise Failure(f"the bill has no column for the tag {key}. {remedy}")
        warnings.append(f"no row of the bill has the tag {key}. {remedy}")
    return warnings
