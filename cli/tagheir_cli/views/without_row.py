"""The values for which a table has no row: the list to send back to whoever keeps it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from tagheir.planner import Plan
from tagheir_cli.views.terminal import counted, quoted, text

_SHOWN = 25


@dataclass(frozen=True)
class Unlisted:
    table: str
    values: tuple[str, ...]
    resources: int


def without_row(plans: Sequence[Plan]) -> list[Unlisted]:
    """Commonest first."""
    return combined(Unlisted(*lookup, 1) for plan in plans for lookup in plan.without_row)


def combined(entries: Iterable[Unlisted]) -> list[Unlisted]:
    counts: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for entry in entries:
        counts[entry.table, entry.values] += entry.resources
    ranked = sorted(counts, key=lambda lookup: (-counts[lookup], lookup))
    return [Unlisted(*lookup, counts[lookup]) for lookup in ranked]


def without_row_lines(unlisted: Sequence[Unlisted], show_all: bool = False) -> Iterator[Text]:
    for table in dict.fromkeys(entry.table for entry in unlisted):
        entries = [entry for entry in unlisted if entry.table == table]
        yield text((f"The table {table} has no row for {counted(len(entries), 'value')}:", "bold"))
        for entry in entries if show_all else entries[:_SHOWN]:
            values = ", ".join(map(quoted, entry.values))
            yield text(f"  {values}", (f"  {counted(entry.resources, 'resource')}", "dim"))
        if len(entries) > _SHOWN and not show_all:
            yield text((f"  and {len(entries) - _SHOWN:,} more; --output json has all", "dim"))
