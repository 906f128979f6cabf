"""What the plan would make of each billed resource."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from tagheir.model import Owner, Resource, naming
from tagheir.model.kinds import DB_CLUSTER, in_order, standard_and
from tagheir.model.owner_types import ACCOUNT
from tagheir.model.selection import Denied
from tagheir.planner import Plan
from tagheir.planner.ancestry import Ancestry
from tagheir.policy import Policy
from tagheir_cli.accounts.account import Account
from tagheir_cli.accounts.planning import plans_in, unreadable
from tagheir_cli.basics.finding import Finding
from tagheir_cli.basics.flags import Narrowing
from tagheir_cli.checks.terraform import TerraformState
from tagheir_cli.cost.bill import Launcher
from tagheir_cli.cost.values import Values, real_values
from tagheir_cli.diagnosis.fixes import Fix, Fixes
from tagheir_cli.diagnosis.owners import owner_of
from tagheir_cli.diagnosis.problems import Diagnosis


@dataclass(frozen=True, slots=True)
class PlannedTags:
    """One resource once the plan is written."""

    values: Values
    # It has every key today, although some of its charges did not.
    is_tagged_already: bool
    owner: str
    # If it still lacks a key: the names of its fixes in `Outlook.fixes`.
    fixes: tuple[Hashable, ...] = ()


@dataclass(frozen=True)
class AccountPlan:
    """The plan of one account and Region."""

    account: str
    region: str
    # What was read. A billed resource of these kinds that has no fate is gone.
    kinds: Collection[str]
    planned_tags_by_id: Mapping[str, PlannedTags]
    fixes: Mapping[Hashable, Fix]
    # By kind and by group or pool: the fixes that all of its living resources need. Where they
    # need none, the plan covers them. Where they differ, there is no entry.
    typical: Mapping[tuple[str, Launcher], tuple[Hashable, ...]]
    warnings: Sequence[Finding]
    policy: Policy
    # The account and its units, if the policy reads them.
    levels: Sequence[Owner]
    # The account's name and organizational unit, where many accounts were planned.
    name: str = ""
    unit: str | None = None


def plan_account(
    account: Account,
    billed: Mapping[str, str],
    measured: Sequence[str],
    by: str | None,
    state: TerraformState,
) -> AccountPlan:
    """`billed` has the kind of each id on the bill."""
    policy = account.policy
    # Kinds that the policy leaves out are read too: listing one may be the thing to do.
    others = {*billed.values()}.intersection(standard_and()).difference(policy.resources)
    kinds = in_order([*policy.resources, *account.readable(others)])
    denied = Denied()
    plans = plans_in(account, Narrowing(kind=tuple(kinds)), denied=denied)
    diagnosis, fixes, planned_tags_by_id = Diagnosis(policy), Fixes(policy, by, state), {}
    alike: dict[tuple[str, Launcher], set[tuple[Hashable, ...]]] = defaultdict(set)
    for plan in plans:
        resource, values = plan.resource, real_values(policy.keys, measured, plan.tags_after)
        lacking = [key for key, value in zip(measured, values, strict=True) if not value]
        needed = tuple(fixes.add(plan, diagnosis.lacking(plan, lacking).values()))
        for launcher in _launchers(plan, policy):
            alike[resource.kind, launcher].add(needed)
        for name in _names_on_a_bill(resource) & billed.keys():
            is_tagged = all((*values, *real_values(policy.keys, measured, resource.tags)))
            planned_tags_by_id[name] = PlannedTags(values, is_tagged, owner_of(plan), needed)
    typical = {name: each.pop() for name, each in alike.items() if len(each) == 1}
    warnings = unreadable(
        [plan for plan in plans if _names_on_a_bill(plan.resource) & billed.keys()], denied
    )
    levels = next(filter(None, map(_account_levels, plans)), [])
    place, name = (account.aws.account, account.aws.region), levels[0].title if levels else ""
    return AccountPlan(
        *place, kinds, planned_tags_by_id, fixes.finish(), typical, warnings, policy, levels, name
    )


def _names_on_a_bill(resource: Resource) -> set[str]:
    """Aurora's storage is billed to the cluster's resource id, and not to its name."""
    if resource.kind != DB_CLUSTER or not resource.lasting_id:
        return {resource.id}
    return {resource.id, f"{resource.id.rpartition(':')[0]}:{resource.lasting_id.lower()}"}


def _launchers(plan: Plan, policy: Policy) -> list[Launcher]:
    """Each way in which a bill's tags could name the group or the pool that launched it."""
    ancestry = Ancestry(plan.lineage, policy)
    if (instance := ancestry.instance) is None:
        return []
    if pool := naming.nodepool_name(instance):
        return [Launcher(None, pool, ancestry.cluster), Launcher(None, pool, None)]
    group = instance.tags.get(naming.GROUP_TAG)
    return [Launcher(group, None, None)] if group else []


def _account_levels(plan: Plan) -> list[Owner]:
    return [owner for owner in plan.lineage.owners if owner.type == ACCOUNT and not owner.gap]
