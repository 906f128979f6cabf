"""Coverage of the required keys, now and once the plan is written."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from tagheir.aws.gateway import Aws
from tagheir.model import kinds, naming, owner_types
from tagheir.planner import Action, Plan
from tagheir.policy import Policy
from tagheir.policy.keys import Lack
from tagheir.tags import conventions
from tagheir_cli.report.spellings import Spellings, near_duplicates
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


@dataclass(frozen=True)
class Share:
    name: str
    resources: int
    covered_now: int
    covered_after: int
    gib_uncovered_now: int
    gib_uncovered_after: int

    @property
    def percent_now(self) -> float:
        return self._percent(self.covered_now)

    @property
    def percent_after(self) -> float:
        return self._percent(self.covered_after)

    def _percent(self, covered: int) -> float:
        # Rounded down, so that 100 means all.
        return 1000 * covered // self.resources / 10 if self.resources else 100.0


@dataclass(frozen=True)
class Coverage:
    keys: Sequence[str]
    rows: Sequence[Row]
    account: str
    region: str
    by: str | None
    without_row: Sequence[Unlisted]
    spellings: Spellings

    @property
    def lacking(self) -> list[Row]:
        """What still lacks a key after the plan, the largest first."""
        return sorted((row for row in self.rows if row.missing_after), key=lambda row: -row.gib)

    @property
    def causes(self) -> dict[str, dict[str, dict[str, int]]]:
        """For each key and each way of lacking it, the number of resources now and after."""
        now = Counter(lack for row in self.rows for lack in row.missing_now.items())
        after = Counter(lack for row in self.rows for lack in row.missing_after.items())
        return {
            key: {lack: {"now": now[key, lack], "after": after[key, lack]} for lack in Lack}
            for key in self.keys
        }

    @property
    def by_value(self) -> list[Share]:
        shares = self._by(lambda row: "(not set)" if row.group is None else row.group)
        return sorted(shares, key=lambda s: (-s.resources, s.name)) if self.by else []

    @property
    def total(self) -> Share:
        return _share("all", self.rows, bool)

    @property
    def by_kind(self) -> list[Share]:
        return self._by(lambda row: row.kind)

    @property
    def by_key(self) -> list[Share]:
        return [_share(key, self.rows, {key}.intersection) for key in self.keys]

    @property
    def by_owner(self) -> list[Share]:
        return sorted(self._by(lambda row: row.owner), key=lambda s: (-s.resources, s.name))

    @property
    def worst(self) -> list[Share]:
        """The owners that the plan cannot fix, then those that it can."""
        return sorted(
            (
                share
                for share in self.by_owner
                if share.percent_now < 100 or share.percent_after < 100
            ),
            key=lambda s: (
                s.covered_after - s.resources,
                -s.gib_uncovered_after,
                s.covered_now - s.resources,
            ),
        )[:10]

    def _by(self, name_of: Callable[[Row], str]) -> list[Share]:
        groups = defaultdict(list)
        for row in self.rows:
            groups[name_of(row)].append(row)
        return [_share(name, rows, bool) for name, rows in groups.items()]


def coverage_of(
    plans: Sequence[Plan], policy: Policy, keys: Sequence[str], by: str | None, aws: Aws
) -> Coverage:
    rows = [_row(plan, policy, keys, by) for plan in plans]
    rows.sort(key=lambda row: (kinds.KINDS[row.kind].position, row.id))
    spellings = near_duplicates((plan.tags_after for plan in plans), policy)
    return Coverage(keys, rows, aws.account, aws.region, by, without_row(plans), spellings)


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
    )


def why_lacking(plan: Plan, key: str, lack: Lack) -> str:
    decision = next((d for d in plan.decisions if d.key == key), None)
    if lack is Lack.MISSING:
        return plan.skipped or (decision.reason if decision else "nothing supplies it")
    what = "a placeholder" if lack is Lack.PLACEHOLDER else "not one of its `values`"
    # With a default in place, the source that came up empty is the thing to fix.
    unlisted = [
        f"the table {t} has no row for {', '.join(map(repr, v))}" for t, v in plan.without_row
    ]
    is_held = decision and decision.action is Action.HOLD
    causes = [decision.reason] if decision and is_held else unlisted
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


def _share(name: str, rows: Sequence[Row], lacks: Callable[[Collection[str]], object]) -> Share:
    now = [row for row in rows if lacks(row.missing_now)]
    after = [row for row in rows if lacks(row.missing_after)]
    return Share(
        name,
        len(rows),
        len(rows) - len(now),
        len(rows) - len(after),
        sum(row.gib for row in now),
        sum(row.gib for row in after),
    )
