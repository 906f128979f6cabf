"""Counts a change to many owners as one, although its events come in many batches."""

from typing import NamedTuple

from tagheir.aws.state_table import Document, Unavailable
from tagheir.function.invocation import Invocation

WINDOW_MINUTES = 15
_ID = "rewrites"


class Recent(NamedTuple):
    """The rewrites that owners' changes have lately asked for, and those that went ahead."""

    asked: int
    allowed: int


def add_to_recent_rewrites(invocation: Invocation, count: int) -> Recent | None:
    """None if the state table cannot be used."""
    this_minute, recent = int(invocation.container.aws.clock.now()) // 60, Recent(count, 0)

    def change(old: Document) -> Document:
        nonlocal recent
        earlier = old.get("minutes", {}) if old.get("policy") == invocation.policy_digest else {}
        minutes = {m: n for m, n in earlier.items() if int(m) >= this_minute - WINDOW_MINUTES}
        counts = minutes.setdefault(str(this_minute), {"asked": 0, "allowed": 0})
        counts["asked"] += count
        asked = sum(n["asked"] for n in minutes.values())
        counts["allowed"] += count if asked <= invocation.policy.max_rewrites else 0
        recent = Recent(asked, sum(n["allowed"] for n in minutes.values()))
        return {"policy": invocation.policy_digest, "minutes": minutes}

    try:
        invocation.container.state.update(_ID, change)
    except Unavailable:
        return None
    return recent
