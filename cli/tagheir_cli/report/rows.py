"""One account and Region, measured: a row for each resource."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tagheir.model import kinds
from tagheir.planner import Plan
from tagheir.policy import Policy
from tagheir.policy.keys import Lack
from tagheir_cli.diagnosis.reasons import owner_to_fix, why_lacking
from tagheir_cli.diagnosis.without_row import Unlisted, without_row
from tagheir_cli.report.spellings import count_tags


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
