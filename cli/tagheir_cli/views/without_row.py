"""The values for which a table has no row, as text."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from tagheir_cli.basics.terminal import counted, quoted, text
from tagheir_cli.diagnosis.without_row import Unlisted

_SHOWN = 25


def without_row_lines(unlisted: Sequence[Unlisted], show_all: bool = False) -> Iterator[Text]:
    for table in dict.fromkeys(entry.table for entry in unlisted):
        entries = [entry for entry in unlisted if entry.table == table]
        yield text((f"The table {table} has no row for {counted(len(entries), 'value')}:", "bold"))
        for entry in entries if show_all else entries[:_SHOWN]:
            values = ", ".join(map(quoted, entry.values))
            yield text(f"  {values}", (f"  {counted(entry.resources, 'resource')}", "dim"))
        if len(entries) > _SHOWN and not show_all:
            yield text((f"  and {len(entries) - _SHOWN:,} more; --output json has all", "dim"))
