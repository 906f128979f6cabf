"""A bill's totals and breakdowns, in cents. Each breakdown adds up to its total."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from tagheir_cli.cost.bill import Bill
from tagheir_cli.cost.cents import apportion, in_cents
from tagheir_cli.cost.outlook import Outlook
from tagheir_cli.cost.standing import Item, Standing, items_of

Name = TypeVar("Name", bound=Hashable)
# Whether a cost is allocated, would be under the plan, or would not be.
ALLOCATED, RECOVERABLE, REMAINING = range(3)


@dataclass(frozen=True, slots=True)
class Split(Generic[Name]):
    name: Name
    allocated: int
    recoverable: int
    remaining: int

    @property
    def unallocated(self) -> int:
        return self.recoverable + self.remaining

    @property
    def total(self) -> int:
        return self.allocated + self.unallocated


@dataclass(frozen=True)
class Todo:
    action: str
    reason: str
    cents: int
    resources: int


class Allocation:
    def __init__(self, bill: Bill, outlooks: Sequence[Outlook] | None) -> None:
        self.bill, self.has_plan = bill, outlooks is not None
        self.currency = next(iter(bill.content.currencies), "USD")
        self._units = {each.account: each.unit for each in outlooks or () if each.unit}
        self.items = list(items_of(bill, outlooks))
        exact = {
            True: math.fsum(item.allocated for item in self.items),
            False: math.fsum(item.unallocated for item in self.items),
        }
        cents = apportion(exact, in_cents(sum(exact.values())))
        by_standing = dict.fromkeys(Standing, 0.0)
        for item in self.items:
            by_standing[item.standing] += item.unallocated
        self.by_standing = apportion(by_standing, cents[False])
        recoverable = self.by_standing[Standing.RECOVERABLE]
        self.whole = Split("all", cents[True], recoverable, cents[False] - recoverable)

    @property
    def percent_allocated(self) -> float:
        return self._percent(self.whole.allocated)

    @property
    def percent_after(self) -> float:
        return self._percent(self.whole.allocated + self.whole.recoverable)

    @property
    def tagged_since(self) -> int:
        """The part of what is recoverable whose resources have their tags by now."""
        tagged = (i.unallocated for i in self.items if i.fate and i.fate.is_tagged_already)
        return in_cents(math.fsum(tagged))

    @cached_property
    def by_kind(self) -> list[Split[str]]:
        return self._by(lambda number: self.items[number].kind)

    @cached_property
    def by_account(self) -> list[Split[str]]:
        return self._by(lambda number: self.items[number].charges.account)

    @cached_property
    def by_unit(self) -> list[Split[str]]:
        """Empty unless many accounts were planned."""
        if not self._units:
            return []
        return self._by(
            lambda number: self._units.get(self.items[number].charges.account, "(not planned)")
        )

    @cached_property
    def by_resource(self) -> list[Split[int]]:
        """Each is named by its place in `items`."""
        return self._by(lambda number: number)

    def largest(self, most: int, among: Callable[[Item], object]) -> list[tuple[Item, Split[str]]]:
        """The resources with the most unallocated. This is much quicker than `by_resource`."""
        found = []
        for item in heapq.nlargest(most, filter(among, self.items), key=lambda i: i.unallocated):
            cents = [in_cents(item.allocated), 0, 0]
            cents[_part_of(item)] = in_cents(item.unallocated)
            found.append((item, Split(item.id, *cents)))
        return found

    @cached_property
    def by_value(self) -> dict[str, list[Split[str | None]]]:
        """For each key. What the plan would recover goes to the value that it would give."""
        return {key: self._by_value(place) for place, key in enumerate(self.bill.keys)}

    @cached_property
    def by_day(self) -> list[Split[str]]:
        days = self.bill.content.by_day
        names = sorted({day for day, _ in days})
        allocated = apportion(
            {day: days.get((day, True), 0) for day in names}, self.whole.allocated
        )
        rest = apportion({day: days.get((day, False), 0) for day in names}, self.whole.unallocated)
        return [Split(day.isoformat(), allocated[day], 0, rest[day]) for day in names]

    @cached_property
    def todo(self) -> list[Todo]:
        """What would recover the most of what the plan leaves, the largest first."""
        amounts: dict[str, float] = defaultdict(float)
        reasons, counts = {}, Counter[str]()
        for item in sorted((i for i in self.items if i.fate), key=lambda i: i.unallocated):
            if item.fate and item.standing is Standing.TAGGABLE and item.unallocated:
                amounts[item.fate.action] += item.unallocated
                reasons[item.fate.action] = item.fate.reason
                counts[item.fate.action] += 1
        cents = apportion(amounts, self.by_standing[Standing.TAGGABLE]) if amounts else {}
        todo = (Todo(name, reasons[name], cents[name], counts[name]) for name in cents)
        return sorted((each for each in todo if each.cents > 0), key=lambda t: (-t.cents, t.action))

    @property
    def measured_total(self) -> int:
        """What shares are taken of. A credit has no tags, and must not hide cost that has none."""
        return self.whole.total - min(0, self.by_standing[Standing.NO_RESOURCE])

    def _percent(self, cents: int) -> float:
        # Rounded down, so that 100 means all.
        return 1000 * cents // self.measured_total / 10 if self.measured_total > 0 else 100.0

    def _by(self, name_of: Callable[[int], Name]) -> list[Split[Name]]:
        return self._splits(
            (name_of(number), part, amount)
            for number, item in enumerate(self.items)
            for part, amount in ((ALLOCATED, item.allocated), (_part_of(item), item.unallocated))
        )

    def _by_value(self, place: int) -> list[Split[str | None]]:
        entries: list[tuple[str | None, int, float]] = []
        for item in self.items:
            for values, amount in item.charges.by_values.items():
                part = ALLOCATED if all(values) else _part_of(item)
                values = item.fate.values if item.fate and part == RECOVERABLE else values
                entries.append((values[place], part, amount))
        return sorted(self._splits(entries), key=lambda s: (s.name is None, -s.total, s.name))

    def _splits(self, entries: Iterable[tuple[Name, int, float]]) -> list[Split[Name]]:
        """The most unallocated first."""
        sums: list[dict[Name, float]] = [defaultdict(float) for _ in range(3)]
        for name, part, amount in entries:
            sums[part][name] += amount
        totals = (self.whole.allocated, self.whole.recoverable, self.whole.remaining)
        cents: list[Mapping[Name, int]] = list(map(apportion, sums, totals))
        names = dict.fromkeys(name for some in sums for name in some)
        splits = (Split(name, *(some.get(name, 0) for some in cents)) for name in names)
        return sorted(splits, key=lambda split: (-split.unallocated, -split.total))


def _part_of(item: Item) -> int:
    return RECOVERABLE if item.standing is Standing.RECOVERABLE else REMAINING
