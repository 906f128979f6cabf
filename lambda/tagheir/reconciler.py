"""Read, plan, write: the path that events, sweeps and `tagheir apply` share."""

from collections.abc import Callable, Collection, Iterator, Sequence

from tagheir.aws import inventory
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir.aws.owners import with_owners
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.writer import Outcome, Result, Writer
from tagheir.model import Lineage, Ref, kinds
from tagheir.planner import Plan, Planner
from tagheir.policy import Mode, Policy

# CreateTags has no "only if absent", so a hand edit between our read and our write is lost.
# Whatever is not written within this many seconds of being planned is read again first.
FRESH_SECONDS = 15
# More than can be written in that time when each needs its own call, and one filter's worth.
_READ_AGAIN = 200

# Reads and plans resources afresh, given which they are.
Replan = Callable[[Sequence[Ref]], Sequence[Plan]]


def _never() -> bool:
    return False


class Reconciler:
    """Plans resources under one policy, and writes the plans while what they rest on is fresh."""

    def __init__(self, aws: Aws, policy: Policy, clusters: Collection[str] = ()) -> None:
        self.aws, self.policy, self._clusters = aws, policy, clusters
        self._planner = Planner(policy)
        self._writer = Writer(aws)
        self._forget_owners()

    @property
    def owners(self) -> OwnerCache:
        if self.aws.clock.now() - self._owners_since > FRESH_SECONDS:
            self._forget_owners()
        return self._owners

    def plan_to_write(self, lineages: Sequence[Lineage], rewrite: bool = True) -> list[Plan]:
        """Plans them, and reads the resources again if their owners took long to read."""
        clock, cache, owner_types = self.aws.clock, self.owners, self.policy.owners_to_read
        started = clock.now()
        owned = with_owners(cache, lineages, owner_types)
        if clock.now() - started > FRESH_SECONDS:
            fresh = self._read([line.resource.ref for line in lineages])
            owned = with_owners(cache, fresh, owner_types)
        return self._plan(owned, rewrite)

    def replan(self, refs: Sequence[Ref], rewrite: bool = True) -> list[Plan]:
        return self.plan_to_write(self._read(refs), rewrite)

    def write(
        self, plans: Sequence[Plan], rewrite: bool = True, out_of_time: Callable[[], bool] = _never
    ) -> Iterator[Outcome]:
        if self.policy.mode is not Mode.APPLY:
            return (Outcome(p, Result.DRY_RUN if p.writes else Result.UNCHANGED) for p in plans)
        return self.write_fresh(plans, lambda refs: self.replan(refs, rewrite), out_of_time)

    def write_fresh(
        self, plans: Sequence[Plan], replan: Replan, out_of_time: Callable[[], bool] = _never
    ) -> Iterator[Outcome]:
        """The outcome of each plan. After TAG_REFUSED another follows, for the remaining tags."""
        # Those that lack the most go first, in case time runs out.
        plans = sorted(plans, key=lambda plan: -len(plan.changes))
        backlog: list[Plan] = []
        while True:
            for outcome in self._writer.write(plans, self._until_stale(out_of_time)):
                if outcome.result in (Result.UNTRIED, Result.TAG_REFUSED):
                    backlog.append(outcome.plan)
                if outcome.result is not Result.UNTRIED:
                    yield outcome
            if not backlog or out_of_time():
                yield from (Outcome(plan, Result.UNTRIED) for plan in backlog)
                return
            refs = [plan.resource.ref for plan in backlog[:_READ_AGAIN]]
            try:
                fresh = {plan.resource.ref: plan for plan in replan(refs)}
            except AwsError as error:
                yield from (Outcome(plan, Result.LATER, error) for plan in backlog)
                return
            plans = [fresh[ref] for ref in refs if ref in fresh]
            del backlog[:_READ_AGAIN]

    def _plan(self, owned: Sequence[Lineage], rewrite: bool) -> list[Plan]:
        errors = self._writer.refusals.tags
        refused = {tag: f"AWS refused: {error}" for tag, error in errors.items()}
        return [self._planner.plan(lineage, rewrite=rewrite, refused=refused) for lineage in owned]

    def _read(self, refs: Sequence[Ref]) -> list[Lineage]:
        return inventory.linked(self.aws, inventory.by_ref(self.aws, refs), kinds.KINDS)

    def _until_stale(self, out_of_time: Callable[[], bool]) -> Callable[[], bool]:
        stale_at = self.aws.clock.now() + FRESH_SECONDS
        return lambda: self.aws.clock.now() > stale_at or out_of_time()

    def _forget_owners(self) -> None:
        self._owners = OwnerCache(self.aws, self._clusters)
        self._owners_since = self.aws.clock.now()
