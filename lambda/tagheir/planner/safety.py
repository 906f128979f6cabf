"""Withdraws the writes that would do harm, or that AWS would refuse."""

from collections.abc import Mapping
from dataclasses import replace

from tagheir.model import Origin, Resource, kinds, naming
from tagheir.planner.ancestry import Ancestry
from tagheir.planner.plan import Action, Decision
from tagheir.planner.variables import NOT_NAMED
from tagheir.policy import Policy
from tagheir.tags import conventions, limits
from tagheir.tags.marker import MARKER_KEY

# Tags that AWS has just turned down, as (kind, key, value), each with its error.
Refused = Mapping[tuple[str, str, str], Exception]

# Karpenter adds `Name` and the claim's tag after launch, and fails if there is no room for them.
_KARPENTER_SLOTS = 2


def withdrawn(decision: Decision, action: Action, reason: str, origin: Origin | None) -> Decision:
    """The decision without its write. `origin` is that of the value which therefore stays."""
    return replace(decision, action=action, reason=reason, origin=origin)


def vet(
    decision: Decision,
    ancestry: Ancestry,
    origin: Origin | None,
    refused: Refused,
) -> Decision:
    """Checks one write by itself."""
    value, resource = decision.new, ancestry.resource
    if value is None or decision.action not in (Action.ADD, Action.CHANGE):
        return decision
    if decision.key == "Name":
        if decision.old is None and conventions.awaits_karpenter_name(resource):
            return withdrawn(decision, Action.HOLD, NOT_NAMED.reason, origin)
        in_kops = any(naming.KOPS_CLUSTER_TAG in up.resource.tags for up in ancestry.line)
        foreign = decision.old is not None and origin is None
        if in_kops and foreign and resource.kind != kinds.INSTANCE:
            reason = "kOps finds its resources by Name, so it is never replaced"
            return withdrawn(decision, Action.SKIP, reason, origin)
    error = refused.get((resource.kind, decision.key, value))
    refusal = f"AWS refused: {error}" if error else None
    if refusal := refusal or limits.refusal(resource, decision.key, value):
        return withdrawn(decision, Action.SKIP, refusal, origin)
    return decision


def unless_given_up(
    decision: Decision, origin: Origin | None, given_up: Mapping[tuple[str, str], str]
) -> Decision:
    """Withdraws a tag that has been put back too often."""
    is_put = decision.action in (Action.ADD, Action.CHANGE)
    reason = given_up.get((decision.key, decision.new or "")) if is_put else None
    return withdrawn(decision, Action.SKIP, reason, origin) if reason else decision


def fit(
    decisions: list[Decision], resource: Resource, policy: Policy, tracked: bool
) -> list[Decision]:
    """Checks the additions against each other and against what stays on the resource."""
    additions = [decision for decision in decisions if decision.action is Action.ADD]
    if not additions:
        return decisions
    removed = {decision.key for decision in decisions if decision.action is Action.REMOVE}
    spellings = {key.lower(): key for key in resource.tags if key not in removed}
    amended, candidates = {}, []
    for decision in sorted(additions, key=lambda d: (d.offer.rank if d.offer else 0, d.key)):
        spelling = spellings.setdefault(decision.key.lower(), decision.key)
        # A declared key is added beside its other spellings, which are its aliases.
        if spelling == decision.key or decision.key in policy.keys.declared:
            candidates.append(decision)
        else:
            reason = f"the resource has {spelling!r}, which differs only in letter case"
            amended[decision.key] = withdrawn(decision, Action.CONFLICT, reason, None)

    free = free_slots(resource) + len(removed) - (tracked and MARKER_KEY not in resource.tags)
    reason = f"no room: AWS allows {kinds.KINDS[resource.kind].limits.tags} tags"
    if conventions.awaits_karpenter_name(resource):
        reason += f", and {_KARPENTER_SLOTS} are kept for Karpenter to name the node"
    candidates.sort(key=lambda decision: decision.key not in policy.required)
    for decision in candidates[max(free, 0) :]:
        amended[decision.key] = withdrawn(decision, Action.SKIP, reason, None)
    return [amended.get(decision.key, decision) for decision in decisions]


def free_slots(resource: Resource) -> int:
    reserved = _KARPENTER_SLOTS if conventions.awaits_karpenter_name(resource) else 0
    return limits.free_slots(resource) - reserved
