"""CSV and HTML, in which other people's text can be neither a formula nor markup."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from typing import Any

import jinja2

from tagheir_cli.basics.terminal import printable

# With the full-width forms, which some spreadsheets accept too.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def csv_lines(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    for row in chain([headings], rows):
        # Every cell is quoted, so a ';' in a value cannot start a cell in a European spreadsheet.
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(map(_cell, row))
        yield line.getvalue()


def _cell(value: object) -> str:
    cell = printable(value)
    is_formula = cell.lstrip().startswith(_FORMULA_STARTS) and not isinstance(value, Decimal)
    return f"'{cell}" if is_formula else cell


def render_page(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tagheir_cli", ""),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    made = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    return environment.get_template(template).render(made=made, **values)
