"""One account and Region, measured: a row for each resource."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tagheir.model import kinds, naming, owner_types
from tagheir.planner import Action, Plan
from tagheir.policy import Policy
from tagheir.policy.keys import Lack
from tagheir.tags import conventions
from tagheir_cli.report.spellings import count_tags
from tagheir_cli.views.without_row import Unlisted, without_row

NO_OWNER = "no owner"
_OWN_OWNERS = (kinds.INSTANCE, kinds.LOAD_BALANCER, kinds.IMAGE, kinds.NAT_GATEWAY, kinds.ENDPOINT)


@dataclass(frozen=True)
class Row:
    id: str
    kind: str
    owner: str
    gib: int
    # The keys that it does not cover, and why.
    missing_now: dict[str, Lack]
    missing_after: dict[str, Lack]
    # The value of each measured key once the plan is written.
    values: dict[str, str]
    name: str
    # The value, once the plan is written, of the key that the report is grouped by.
    group: str | None
    # For each key of `missing_after`, in words.
    reasons: dict[str, str]
    account: str
    region: str


@dataclass(frozen=True)
class Measured:
    keys: Sequence[str]
    rows: Sequence[Row]
    without_row: Sequence[Unlisted]
    # For each key, how many resources have each value once the plan is written.
    tags_seen: Mapping[str, Counter[str]]


def measure(plans: Sequence[Plan], policy: Policy, keys: Sequence[str], by: str | None) -> Measured:
    rows = [_row(plan, policy, keys, by) for plan in plans]
    rows.sort(key=lambda row: (kinds.KINDS[row.kind].position, row.id))
    return Measured(
        keys, rows, without_row(plans), count_tags((p.tags_after for p in plans), policy)
    )


def _row(plan: Plan, policy: Policy, keys: Sequence[str], by: str | None) -> Row:
    resource, after = plan.resource, plan.tags_after
    lacking = policy.keys.lacking(keys, after)
    return Row(
        resource.id,
        resource.kind,
        owner_to_fix(plan),
        resource.size_gib,
        policy.keys.lacking(keys, resource.tags),
        lacking,
        {key: after[key] for key in keys if key in after},
        resource.tags.get("Name", after.get("Name", "")),
        after.get(by) if by else None,
        {key: why_lacking(plan, key, lack) for key, lack in lacking.items()},
        resource.account,
        resource.region,
    )


def why_lacking(plan: Plan, key: str, lack: Lack) -> str:
    decision = next((d for d in plan.decisions if d.key == key), None)
    if lack is Lack.MISSING:
        return plan.skipped or (decision.reason if decision else "nothing supplies it")
    what = "a placeholder" if lack is Lack.PLACEHOLDER else "not one of its `values`"
    # With a default in place, the source that came up empty is the thing to fix.
    lacks = list(dict.fromkeys(offer.lack for offer in plan.came_up_empty(key)))
    is_held = decision and decision.action is Action.HOLD
    causes = [decision.reason] if decision and is_held else lacks
    return "; ".join([f"{plan.tags_after[key]!r} is {what}", *causes])


def owner_to_fix(plan: Plan) -> str:
    """The one owner that somebody would go and fix."""
    line = [up.resource for up in plan.lineage.upwards()]
    top = line[-1]
    cluster = owner_types.nearest_cluster(plan.lineage)
    candidates = {
        "nodepool": naming.nodepool_name(top),
        owner_types.NODEGROUP: top.tags.get(naming.NODEGROUP_TAG),
        owner_types.ASG: top.tags.get(naming.GROUP_TAG),
        owner_types.CLUSTER: cluster,
        owner_types.LAUNCH_TEMPLATE: top.tags.get(naming.TEMPLATE_TAG),
        top.kind: top.id if top.kind in _OWN_OWNERS else None,
    }
    if any(map(conventions.is_persistent_volume, line)):
        candidates = {owner_types.CLUSTER: cluster}
    return next((f"{kind} {name}" for kind, name in candidates.items() if name), NO_OWNER)
