"""Tells one bad resource, which is worth hunting down, from a refusal of everything."""

from collections import Counter
from collections.abc import Hashable

from tagheir.aws.errors import AwsError

MAX_IN_A_ROW = 18


class Refusals:
    """Counted for each sort of call, since a policy may deny one kind and allow the rest."""

    def __init__(self) -> None:
        self.total = 0
        self._in_a_row: Counter[Hashable] = Counter()
        self._latest: dict[Hashable, AwsError] = {}
        self._anything_accepted = False

    def refused(self, sort: Hashable, error: AwsError) -> None:
        self.total += 1
        self._in_a_row[sort] += 1
        self._latest[sort] = self._latest[None] = error

    def accepted(self, sort: Hashable) -> None:
        self._anything_accepted = True
        del self._in_a_row[sort]

    def allow_another_try(self) -> None:
        """However the last page went, the next may hold resources that are allowed."""
        self.total = min(self.total, MAX_IN_A_ROW - 1)
        self._in_a_row &= Counter(dict.fromkeys(self._in_a_row, MAX_IN_A_ROW - 1))

    def foregone(self, sort: Hashable, narrowing: bool) -> AwsError | None:
        """The error that such a call would get, if there is no point in making it."""
        if not self._anything_accepted:
            return self._latest[None] if self.total >= MAX_IN_A_ROW else None
        # Not everything is refused, so each distinct set of tags still gets its first try.
        return self._latest[sort] if narrowing and self._in_a_row[sort] >= MAX_IN_A_ROW else None
