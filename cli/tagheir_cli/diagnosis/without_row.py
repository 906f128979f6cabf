"""The values for which a table has no row: the list to send back to whoever keeps it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tagheir.planner import Plan


@dataclass(frozen=True)
class Unlisted:
    table: str
    values: tuple[str, ...]
    resources: int


def without_row(plans: Sequence[Plan]) -> list[Unlisted]:
    """Commonest first."""
    return combined(Unlisted(*lookup, 1) for plan in plans for lookup in _rows_lacking(plan))


def _rows_lacking(plan: Plan) -> set[tuple[str, tuple[str, ...]]]:
    misses = (blank.miss for blank in plan.blanks if blank.miss)
    return {(miss.table, miss.looked_for) for miss in misses if not miss.empty_column}


def combined(entries: Iterable[Unlisted]) -> list[Unlisted]:
    counts: Counter[tuple[str, tuple[str, ...]]] = Counter()
    for entry in entries:
        counts[entry.table, entry.values] += entry.resources
    ranked = sorted(counts, key=lambda lookup: (-counts[lookup], lookup))
    return [Unlisted(*lookup, counts[lookup]) for lookup in ranked]
