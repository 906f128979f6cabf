"""Coverage of the required keys, now and once the plan is written."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tagheir.model import kinds, naming, owner_types
from tagheir.planner import Plan
from tagheir.planner.plan import missing_keys
from tagheir.tags import conventions


@dataclass(frozen=True)
class Row:
    id: str
    kind: str
    owner: str
    gib: int
    missing_now: list[str]
    missing_after: list[str]
    # The value of each measured key once the plan is written.
    values: dict[str, str]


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


def coverage_of(plans: Sequence[Plan], keys: Sequence[str]) -> Coverage:
    rows = [_row(plan, keys) for plan in plans]
    return Coverage(keys, sorted(rows, key=lambda row: (kinds.KINDS[row.kind].position, row.id)))


def _row(plan: Plan, keys: Sequence[str]) -> Row:
    resource, after = plan.resource, plan.tags_after
    return Row(
        resource.id,
        resource.kind,
        _owner(plan),
        resource.size_gib,
        missing_keys(keys, resource.tags),
        missing_keys(keys, after),
        {key: after[key] for key in keys if key in after},
    )


def _owner(plan: Plan) -> str:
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
        top.kind: top.id if top.kind in (kinds.INSTANCE, kinds.LOAD_BALANCER) else None,
    }
    if any(map(conventions.is_persistent_volume, line)):
        candidates = {owner_types.CLUSTER: cluster}
    return next((f"{kind} {name}" for kind, name in candidates.items() if name), "no owner")


def _share(name: str, rows: Sequence[Row], lacks: Callable[[list[str]], object]) -> Share:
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
