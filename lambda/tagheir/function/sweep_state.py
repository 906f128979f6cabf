"""All that a sweep knows. It travels in the sweep's message, so a sweep can stop after any page."""

from collections import Counter
from dataclasses import dataclass, field, fields
from enum import Enum, auto

from tagheir.model.selection import Scope


class Phase(Enum):
    # Adds what is missing, and counts the resources whose values it would change or remove.
    ADDING = auto()
    # Changes and removes values too. It follows only if that count is within `max_rewrites`.
    REWRITING = auto()


@dataclass(frozen=True)
class Position:
    """The next page to read. With no stage, that is the first page of the first stage."""

    stage: str | None = None
    token: str | None = None


@dataclass
class Tally:
    """A sweep's statistics, which are counts of resources unless they say otherwise."""

    seen: int = 0
    left_for_backfill: int = 0
    tagged: int = 0
    would_tag: int = 0
    rewritten: int = 0
    unwritten: int = 0
    unread_pages: int = 0
    # Those with every required key, and for each key those without it.
    covered: int = 0
    missing: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def of_writes(self) -> "Tally":
        """What has been written stays written when resources are looked at, and counted, again."""
        return Tally(tagged=self.tagged, rewritten=self.rewritten)


@dataclass(frozen=True)
class Rewrites:
    """The counts that `max_rewrites` is held against in this phase."""

    wanted: int = 0
    # Left alone in the second phase, because more had changed since the count.
    held_back: int = 0

    def __add__(self, other: "Rewrites") -> "Rewrites":
        return Rewrites(self.wanted + other.wanted, self.held_back + other.held_back)


@dataclass(frozen=True)
class Sweep:
    """A sweep that is under way."""

    scope: Scope | None = None
    event_id: str = ""
    # Identifies the policy under which it has run so far.
    policy: str | None = None
    phase: Phase = Phase.ADDING
    position: Position = field(default_factory=Position)
    rewrites: Rewrites = field(default_factory=Rewrites)
    tally: Tally = field(default_factory=Tally)
    # How many invocations it has been through.
    hops: int = 0
    # How often in a row the current page has failed, and how often a page token has expired.
    page_failures: int = 0
    restarts: int = 0
