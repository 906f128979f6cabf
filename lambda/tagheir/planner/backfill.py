"""Which resources a sweep leaves alone until the policy says `backfill: true`."""

from collections.abc import Callable

from tagheir.model import Lineage
from tagheir.policy import Policy
from tagheir.tags.marker import MARKER_KEY

_DAY = 24 * 3600


def last_activity(lineage: Lineage) -> float | None:
    """When the resource or its parent was last launched, restarted, created or attached."""
    if (own := lineage.resource.active_since) is None:
        # EC2 keeps no time for a NAT gateway's interface or address, which are as old as it is.
        line = list(lineage.upwards())
        return line[-1].resource.active_since if any(up.is_further for up in line) else None
    parent = lineage.parent.resource.active_since if isinstance(lineage.parent, Lineage) else None
    return max(own, parent or 0)


def waits_for_backfill(policy: Policy, lineage: Lineage, deployed_at: Callable[[], float]) -> bool:
    """A first deploy must not touch the old estate until the policy asks for that."""
    if policy.backfill or MARKER_KEY in lineage.resource.tags:
        return False
    active = last_activity(lineage)
    return active is not None and active < deployed_at() - _DAY
