"""Which of a batch's hints need work, with one for each resource."""

from collections.abc import Sequence
from dataclasses import replace

from tagheir.aws import walk
from tagheir.events.work import Hint
from tagheir.model import kinds
from tagheir.policy import Policy
from tagheir.policy.variables import CREATOR


def of_interest(hints: Sequence[Hint], policy: Policy) -> list[Hint]:
    """Those about a kind that the policy tags, or whose children it tags."""
    listing = {kind for kind in policy.kinds_that_matter if kinds.KINDS[kind].lists_children}
    # An image's event is the only one that leads to its snapshots, whichever their parent is.
    listing |= {kinds.IMAGE} if kinds.SNAPSHOT in policy.resources else set()
    wanted = {*walk.stages(policy.resources), *listing}
    # A creator may be personal data, so it goes no further unless the policy asks for it.
    return [
        hint if CREATOR in policy.variables else replace(hint, creator=None, reused=())
        for hint in hints
        if hint.resource.kind in wanted
    ]


def merged(hints: Sequence[Hint]) -> dict[str, Hint]:
    """One hint for each resource: the earliest event, the latest `awaits`, the lowest `attempt`."""
    by_id: dict[str, Hint] = {}
    for hint in sorted(hints, key=lambda hint: hint.event_time or 0):
        first = by_id.setdefault(hint.resource.id, hint)
        by_id[hint.resource.id] = replace(
            first,
            awaits=hint.awaits or first.awaits,
            creator=first.creator or hint.creator,
            wrote_creator=first.wrote_creator or hint.wrote_creator,
            reused=first.reused or hint.reused,
            attempt=max(1, min(hint.attempt, first.attempt)),
        )
    return by_id
