"""Reads a bill's files, and refuses what would give a wrong total."""

import csv
import math
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from functools import cache, partial
from pathlib import Path
from sys import intern
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb

from tagheir.aws.gateway import Aws
from tagheir.policy.keys import Keys
from tagheir_cli.basics import terminal
from tagheir_cli.basics.errors import Failure
from tagheir_cli.cost.bill import Bill, Charges, FileSummary, Month
from tagheir_cli.cost.bill_tags import BillTag, tag_maps, tags_in
from tagheir_cli.cost.database import Database, open_database
from tagheir_cli.cost.layouts import LACKS_A_COLUMN, NO_RESOURCE_IDS, Layout, NotUsable, layout_of
from tagheir_cli.cost.manifests import BillFile, choose_files
from tagheir_cli.cost.overlaps import check_no_overlap, missing_chunks
from tagheir_cli.cost.places import place_for
from tagheir_cli.cost.tables import Table, open_table
from tagheir_cli.cost.values import Values, real_value

_DAMAGE = (duckdb.Error, ValueError, EOFError, OSError, csv.Error, zipfile.BadZipFile, zlib.error)
_ACTIVATE = (
    "Activate it under Cost allocation tags, in the management account's Billing console, and use "
    "a delivery from a day or two later."
)


class _Sum(NamedTuple):
    """The start of a row of `_query`. It is about a day, or else about a resource."""

    is_by_day: bool
    period: date
    currency: str | None
    other_provider: str | None
    day: date
    account: str | None
    resource: str | None
    region: str | None
    ends: date | None
    rows: int
    cost: float


_FIELDS = len(_Sum._fields)


def read_bill(
    given: Sequence[str],
    aws: Callable[[], Aws],
    month: str | None,
    basis: str,
    measured: list[str],
    keys: Keys,
) -> Bill:
    reader = _Reader(basis, measured, keys)
    with TemporaryDirectory(prefix="tagheir-") as folder, open_database(Path(folder)) as database:
        chosen = choose_files([(name, place_for(name, aws, Path(folder))) for name in given], month)
        with terminal.percent_progress("Reading the bill", len(chosen.files)) as show:
            for number, file in enumerate(chosen.files):
                database.on_progress = partial(show, number)
                reader.read(database, file, Path(folder))

    months = sorted({*chosen.months, *(name for name, m in reader.months.items() if m.charges)})
    month = month or max((name for name, m in reader.months.items() if m.charges), default="")
    if not (content := reader.months[month]).charges:
        others = [name for name in months if name != month]
        advice = f"Choose --month from {', '.join(others)}." if others else "Give an AWS bill."
        raise Failure(f"the bill has no AWS charges{f' for {month}' if month else ''}. {advice}")
    _check_whole(content)
    warnings = [*chosen.warnings, *_about_keys(content, measured)]
    warnings += missing_chunks([file.name for file in chosen.files])
    return Bill(
        month, [name for name in months if name != month], basis, measured, content, warnings
    )


class _Reader:
    def __init__(self, basis: str, measured: list[str], keys: Keys) -> None:
        self._basis, self._measured, self._keys = basis, measured, keys
        self.months: dict[str, Month] = defaultdict(Month)

    def read(self, database: Database, file: BillFile, scratch: Path) -> None:
        path = file.place.fetch(file.name)
        try:
            # What is unpacked or downloaded goes at once, so the disk needs room for one file.
            with TemporaryDirectory(dir=scratch) as own:
                if table := open_table(database.connection, path, Path(own)):
                    self._add(database, file.name, table)
        except NotUsable as error:
            raise Failure(f"{file.name} {error}") from error
        except (duckdb.OutOfMemoryException, PermissionError) as error:
            raise Failure(f"cannot read {file.name}: {_first_line(error)}.") from error
        except _DAMAGE as error:
            if LACKS_A_COLUMN in str(error):
                raise Failure(f"{file.name} {str(error).partition('Error: ')[2]}.") from error
            raise Failure(
                f"{file.name} is damaged, or is not as AWS delivered it ({_first_line(error)}). "
                "Download it again, and do not save it from a spreadsheet."
            ) from error
        if path.is_relative_to(scratch):
            path.unlink()

    def _add(self, database: Database, name: str, table: Table) -> None:
        layout, keys = layout_of(table, self._basis), self._keys
        every_tag = list(tags_in(table, lambda sql: list(database.rows(sql))))
        tags = [tag for tag in every_tag if any(tag.means(key, keys) for key in self._measured)]

        @cache
        def values_of(texts: Values) -> Values:
            return tuple(self._value(key, tags, texts) for key in self._measured)

        summaries: dict[str, FileSummary] = defaultdict(lambda: FileSummary(name, layout.name))
        for fields in database.rows(_query(table, layout, tags)):
            row = _Sum(*fields[:_FIELDS])
            if (
                row.period is None
                or (row.is_by_day and row.day is None)
                or not math.isfinite(row.cost)
            ):
                raise ValueError("a row has no date, or a cost that is not a number")
            month, values = self.months[label := _label(row.period)], values_of(fields[_FIELDS:])
            if row.other_provider:
                month.left_out[row.other_provider] += row.rows * row.is_by_day
                continue
            summaries[label].contents += hash((row.day, row.account, row.resource))
            (_add_day if row.is_by_day else _add_resource)(month, summaries[label], row, values)

        for label, summary in summaries.items():
            month = self.months[label]
            month.files.append(summary)
            month.keys_found |= {k for k in self._measured if any(t.means(k, keys) for t in tags)}
            month.tag_names |= {tag.name for tag in every_tag}
            month.has_tag_map |= bool(tag_maps(table))

    def _value(self, key: str, tags: Sequence[BillTag], texts: Values) -> str | None:
        found = [(tag, text) for tag, text in zip(tags, texts, strict=True) if text]
        own = next((text for tag, text in found if tag.is_exactly(key)), None)
        return real_value(
            self._keys, key, own, [v for tag, v in found if tag.means(key, self._keys)]
        )


@cache
def _label(day: date) -> str:
    return f"{day:%Y-%m}"


def _add_day(month: Month, file: FileSummary, row: _Sum, values: Values) -> None:
    # A fee can be dated long before or after the month that it is billed in.
    day = row.day if _label(row.day) == _label(row.period) else row.period
    month.by_day[day, all(values)] += row.cost
    month.currencies.update([row.currency] if row.currency else ())
    file.rows += row.rows
    file.total += row.cost
    file.days.add(day)


def _add_resource(month: Month, file: FileSummary, row: _Sum, values: Values) -> None:
    # A spreadsheet, and one published sample, drop an account's leading zeros.
    key = (intern(row.account.zfill(12)) if row.account else "", row.resource or "")
    if (charges := month.charges.get(key)) is None:
        charges = month.charges[key] = Charges(*key, first_file=file.name)
    elif row.resource:
        month.files_sharing_resources.add((charges.first_file, file.name))
    charges.by_values[values] = charges.by_values.get(values, 0) + row.cost
    charges.region = charges.region or intern(row.region or "")
    charges.last_billed = max(charges.last_billed, row.ends or row.period)
    file.accounts.add(charges.account)


def _query(table: Table, layout: Layout, tags: Sequence[BillTag]) -> str:
    """Two sums in one pass. One by resource and day together could be as large as the bill."""
    fields = {name: sql for name, sql in vars(layout).items() if name != "name"}
    fields |= {f"tag{number}": tag.sql for number, tag in enumerate(tags)}
    values = "".join(f", tag{number}" for number in range(len(tags)))
    return f"""
        SELECT grouping(day) = 0, period, currency, other_provider, day, account, resource,
            max(region), max(ends), count(*), sum(cost) {values}
        FROM (SELECT {", ".join(f"{sql} AS {name}" for name, sql in fields.items())}
            FROM {table.sql})
        GROUP BY period, currency, other_provider {values},
            GROUPING SETS ((day), (account, resource))"""


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200].rstrip(".")


def _check_whole(month: Month) -> None:
    if len(month.currencies) > 1:
        raise Failure(
            f"the bill mixes currencies ({', '.join(sorted(month.currencies))}), which cannot be "
            "added up. Give one payer's export at a time."
        )
    if not any(resource for _, resource in month.charges):
        raise Failure(f"the bill {NO_RESOURCE_IDS}")
    check_no_overlap(month)


def _about_keys(month: Month, measured: Sequence[str]) -> list[str]:
    """A map cannot show whether a key is inactive, or is only on no resource yet."""
    warnings = []
    for key in (key for key in measured if key not in month.keys_found):
        names = sorted(month.tag_names)
        remedy = _ACTIVATE + f" The bill has: {', '.join(names[:20])}." * bool(names)
        if alike := [name for name in names if name.lower() == key.lower()]:
            remedy = f"It has {alike[0]}, and case matters. If {key} is right: {_ACTIVATE}"
        elif "," in key:
            remedy = "Give one key at a time: --key A --key B."
        if not month.has_tag_map:
            raise Failure(f"the bill has no column for the tag {key}. {remedy}")
        warnings.append(f"no row of the bill has the tag {key}. {remedy}")
    return warnings
