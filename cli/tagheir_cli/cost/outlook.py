"""What the plan would make of each billed resource."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tagheir.model import Owner
from tagheir.model.kinds import in_order, standard_and
from tagheir.model.owner_types import ACCOUNT, ASG
from tagheir.planner import Plan
from tagheir.policy import Policy
from tagheir.policy.dependencies import needs_of
from tagheir.policy.keys import Lack
from tagheir_cli.accounts.account import Account
from tagheir_cli.accounts.planning import plans_in, unreadable
from tagheir_cli.basics.flags import Narrowing
from tagheir_cli.cost.values import Values, real_values
from tagheir_cli.diagnosis.reasons import NO_OWNER, owner_to_fix, why_lacking


@dataclass(frozen=True, slots=True)
class Fate:
    """One resource once the plan is written."""

    values: Values
    # It has every key today, although some of its charges did not.
    is_tagged_already: bool
    owner: str
    # If it still lacks a key: what to do, and why.
    action: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Outlook:
    """The plan of one account and Region."""

    account: str
    region: str
    # What was read. A billed resource of these kinds that has no fate is gone.
    kinds: Collection[str]
    fates: Mapping[str, Fate]
    warnings: Sequence[str]
    policy: Policy
    # The account and its units, if the policy reads them.
    levels: Sequence[Owner]
    # The account's name and organizational unit, where many accounts were planned.
    name: str = ""
    unit: str | None = None


def outlook_of(account: Account, billed: Mapping[str, str], measured: Sequence[str]) -> Outlook:
    """`billed` has the kind of each id on the bill."""
    policy = account.policy
    # Kinds that the policy leaves out are read too: listing one may be the thing to do.
    others = {*billed.values()}.intersection(standard_and()).difference(policy.resources)
    kinds = in_order([*policy.resources, *account.readable(others)])
    every_plan = plans_in(account, Narrowing(kind=tuple(kinds)))
    plans = [plan for plan in every_plan if plan.resource.id in billed]
    needs = needs_of(policy)
    fates = {plan.resource.id: _fate(plan, policy, measured, needs) for plan in plans}
    levels = next(filter(None, map(_account_levels, every_plan)), [])
    aws, name = account.aws, levels[0].title if levels else ""
    return Outlook(aws.account, aws.region, kinds, fates, unreadable(plans), policy, levels, name)


def _account_levels(plan: Plan) -> list[Owner]:
    return [owner for owner in plan.lineage.owners if owner.type == ACCOUNT and not owner.gap]


def _fate(
    plan: Plan, policy: Policy, measured: Sequence[str], needs: Mapping[str, set[str]]
) -> Fate:
    resource, after, owner = plan.resource, plan.tags_after, owner_to_fix(plan)
    values = real_values(policy.keys, measured, after)
    if all(values):
        return Fate(values, all(real_values(policy.keys, measured, resource.tags)), owner)
    lacking = [key for key, value in zip(measured, values, strict=True) if not value]
    # A key that the policy works out from another will follow once that one is set.
    lacking = [key for key in lacking if needs.get(key, set()).isdisjoint(lacking)]
    reason = why_lacking(
        plan, lacking[0], Lack.PLACEHOLDER if lacking[0] in after else Lack.MISSING
    )
    itself = f"{resource.kind} {resource.id}"
    if resource.kind not in policy.resources:
        action = f"Add {resource.kind} to the policy's `resources`"
    elif miss := next((b.miss for b in plan.came_up_empty(lacking[0]) if b.miss), None):
        row = ", ".join(miss.looked_for)
        action = f"Add a row for {row} to the table {miss.table}"
        if miss.empty_column:
            action = f"Fill in {miss.empty_column} for {row} in the table {miss.table}"
    else:
        target = itself if owner == NO_OWNER or plan.skipped else owner
        target = re.sub(f"^{ASG} ", "the Auto Scaling group ", target)
        action = f"Tag {target} with {', '.join(lacking)}"
    return Fate(values, False, owner, action, f"{lacking[0]}: {reason}")
