"""Counts a change to many owners as one, although its events come in many batches."""

from tagheir.aws.state_table import Document, Unavailable
from tagheir.function.invocation import Invocation

WINDOW_SECONDS = 900
_ID = "rewrites"


def add_to_recent_rewrites(invocation: Invocation, count: int) -> int | None:
    """The total that owners' changes have asked for in the present window, if it can be known."""
    now, total = int(invocation.container.aws.clock.now()), count

    def change(window: Document) -> Document:
        nonlocal total
        is_open = window.get("since", 0) > now - WINDOW_SECONDS
        if not is_open or window.get("policy") != invocation.policy_digest:
            window = {"since": now, "policy": invocation.policy_digest}
        total = window.get("count", 0) + count
        return window | {"count": total}

    try:
        invocation.container.state.update(_ID, change)
    except Unavailable:
        return None
    return total
