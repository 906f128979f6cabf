"""Where each resource's unallocated cost stands: whether tagheir can reach it, and if not, why."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from tagheir.model import Arn, Ref, kinds
from tagheir.policy.variables import NAME
from tagheir_cli.cost.account_plan import AccountPlan, PlannedTags
from tagheir_cli.cost.bill import Bill, Charges, Label, Launcher, Month, Part
from tagheir_cli.cost.row_policy import RowPolicy
from tagheir_cli.cost.service_names import service_of
from tagheir_cli.cost.values import Values
from tagheir_cli.diagnosis.fixes import Fix

OTHER_SERVICES, NO_RESOURCE = "other services", "no resource"
# Some charges, such as a snapshot's, come only once a day and late.
_QUIET = timedelta(days=2)
# A UUID, or a short word and a long hexadecimal number, as a KMS key or a VPN has.
_MADE_UP = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[a-z]+-([0-9a-f]{17}|[0-9a-f]{32})"
)
# A database's backups go by its tags, and a flow log by its destination's. A table's stream and a
# Fargate pod have no tags on a bill.
_BILLED_BY_OTHER_TAGS = re.compile(
    r":rds:[^:]*:[^:]*:(cluster-)?(snapshot|auto-backup):|:vpc-flow-log/"
    r"|:dynamodb:.*/stream/|:eks:[^:]*:[^:]*:(pod|fargateprofile)/"
)


class CostCategory(StrEnum):
    RECOVERABLE = "recoverable"
    # With a plan: it would still lack a key. Without: it is of a kind that tagheir can tag.
    TAGGABLE = "taggable"
    NOT_PLANNED = "not_planned"
    GONE = "gone"
    OTHER_SERVICES = "other_services"
    NO_RESOURCE = "no_resource"


class Alike(NamedTuple):
    """Charges that no sum, and no rule of the policy, can tell apart."""

    label: Label
    account: str
    kind: str
    category: CostCategory
    # The measured keys' values once the plan is written, if it has the resource.
    planned: Values | None
    # Its Region, service, kind, id and name. Each is set only if the policy reads it.
    shown: tuple[str, str, str, str, str] = ("", "", "", "", "")


class Item(NamedTuple):
    """One resource of the bill."""

    charges: Charges
    # Set if it is of any kind that tagheir knows. `kind` names an opt-in kind only if it was read.
    ref: Ref | None
    id: str
    kind: str
    region: str
    allocated: float
    unallocated: float
    credits: float
    category: CostCategory
    planned_tags: PlannedTags | None
    # What it needs. For one that is gone: what the living ones of its group or pool all need, which
    # may be nothing, or None if that is not known.
    fixes: Sequence[Fix] | None

    @property
    def is_still_to_tag(self) -> bool:
        is_tagged = (
            self.planned_tags.is_tagged_already
            if self.planned_tags
            else self.charges.is_tagged_by_the_end
        )
        return bool(self.id) and self.unallocated > 0 and not (is_tagged or self.ignores_its_tags)

    @property
    def ignores_its_tags(self) -> bool:
        """Whether the bill takes its tags from something else, so that its own move no money."""
        return self.ref is None and bool(_BILLED_BY_OTHER_TAGS.search(self.id))

    def alike(self, label: Label) -> Alike:
        planned = self.planned_tags.values if self.planned_tags else None
        return Alike(label, self.charges.account, self.kind, self.category, planned)


def alike_among(items: Iterable[Item], policies: Mapping[str, RowPolicy]) -> dict[Alike, float]:
    """Their costs, added up. `policies` is by account."""
    # Plain tuples, since making a named one for each of a million resources takes seconds.
    sums = defaultdict[tuple[Any, ...], float](float)
    for item in items:
        account, planned = item.charges.account, item.planned_tags and item.planned_tags.values
        policy = policies[account]
        for label, cost in item.charges.costs.items():
            alike: tuple[Any, ...] = (label, account, item.kind, item.category, planned)
            if policy.variables and label.part is Part.UNALLOCATED:
                alike += (_shown(item, label, policy),)
            sums[alike] += cost
    return {Alike(*alike): cost for alike, cost in sums.items()}


def _shown(item: Item, label: Label, policy: RowPolicy) -> tuple[str, ...]:
    read = policy.variables
    return (
        (item.region if item.id else label.region) if "region" in read else "",
        service_of(item.ref, item.id, label.service) if "service" in read else "",
        item.ref.kind if item.ref and "resource.kind" in read else "",
        (item.ref.id if item.ref else item.id) if "resource.id" in read else "",
        policy.name_like(_own_name(item) or item.charges.name_tag) if NAME in read else "",
    )


def _own_name(item: Item) -> str | None:
    if item.ref:
        return item.ref.chosen_name
    arn = Arn.parse(item.id)
    # Where an ARN has a type, the name follows it. EC2 makes up all of its ids.
    name = re.split("[:/]", arn.resource, maxsplit=1)[-1] if arn else item.id
    return None if (arn and arn.service == kinds.EC2) or _MADE_UP.fullmatch(name) else name


def _billed_ref(billed_id: str) -> Ref | None:
    # RDS's names have no case, and a bill may give them one.
    return Ref.parse(billed_id.lower() if ":rds:" in billed_id else billed_id)


def billed_kinds(bill: Bill) -> dict[str, str]:
    refs = (_billed_ref(resource) for month in bill.months for _, resource in month.charges)
    return {ref.id: ref.kind for ref in refs if ref}


def items_of(month: Month, account_plans: Sequence[AccountPlan] | None) -> Iterator[Item]:
    # Tax and fees are dated to the month's end from its first day, so they do not show how far
    # the bill has got.
    latest = max(
        (charges.last_billed for charges in month.charges.values() if charges.resource),
        default=date.min,
    )
    quiet_since = max(latest, date.min + _QUIET) - _QUIET
    by_account: dict[str, list[AccountPlan]] = {}
    for account_plan in account_plans or ():
        by_account.setdefault(account_plan.account, []).append(account_plan)
    listed = {kind for account_plan in account_plans or () for kind in account_plan.kinds}
    listed.update(kinds.standard_and())

    for key in sorted(month.charges):
        charges, any_ref = month.charges[key], _billed_ref(key[1])
        ref = any_ref if any_ref and any_ref.kind in listed else None
        arn = Arn.parse(charges.resource) if charges.resource.startswith("arn:") else None
        planned_tags, fixes = None, None
        region = (arn.region if arn else "") or charges.region
        if ref is None:
            category = CostCategory.OTHER_SERVICES if charges.resource else CostCategory.NO_RESOURCE
        elif account_plans is None:
            category = (
                CostCategory.GONE if charges.last_billed < quiet_since else CostCategory.TAGGABLE
            )
        else:
            its_own = by_account.get(charges.account, ())
            category, planned_tags, fixes = _under_plan(ref, region, charges.launcher, its_own)
        allocated = unallocated = credits = 0.0
        for label, cost in charges.costs.items():
            if label.part is Part.ALLOCATED:
                allocated += cost
            elif label.part is Part.UNALLOCATED:
                unallocated += cost
            else:
                credits += cost
        yield Item(
            charges,
            any_ref,
            ref.id if ref else charges.resource,
            ref.kind if ref else OTHER_SERVICES if charges.resource else NO_RESOURCE,
            region,
            allocated,
            unallocated,
            credits,
            category,
            planned_tags,
            fixes,
        )


def _under_plan(
    ref: Ref, region: str, launcher: Launcher | None, account_plans: Iterable[AccountPlan]
) -> tuple[CostCategory, PlannedTags | None, list[Fix] | None]:
    category, fixes = CostCategory.NOT_PLANNED, None
    for account_plan in account_plans:
        # A classic balancer's id is only its name, which another Region may use too.
        is_elsewhere = ref.kind == kinds.LOAD_BALANCER and region != account_plan.region
        if (planned_tags := account_plan.planned_tags_by_id.get(ref.id)) and not is_elsewhere:
            category = (
                CostCategory.RECOVERABLE if all(planned_tags.values) else CostCategory.TAGGABLE
            )
            return category, planned_tags, [account_plan.fixes[name] for name in planned_tags.fixes]
        if ref.kind in account_plan.kinds and region == account_plan.region:
            category = CostCategory.GONE
            names = account_plan.typical.get((ref.kind, launcher)) if launcher else None
            fixes = None if names is None else [account_plan.fixes[name] for name in names]
    return category, None, fixes
