"""Read, plan, write: the path that events, sweeps and the CLI share."""

from collections.abc import Callable, Collection, Iterator, Sequence

from tagheir import kinds
from tagheir.aws import inventory
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir.aws.owners.lookup import Lookup
from tagheir.aws.writer import Outcome, Result, Writer
from tagheir.model import Lineage
from tagheir.planner import Place, Plan, Planner
from tagheir.policy import Mode, Policy

# CreateTags has no "only if absent", so a hand edit between our read and our write is lost.
# Whatever is not written within this many seconds of being planned is read again first.
FRESH_SECONDS = 15
# More than can be written in that time when each needs its own call, and one filter's worth.
_READ_AGAIN = 200

# Reads and plans resources afresh, given their ids.
Replan = Callable[[Sequence[str]], Sequence[Plan]]


def _never() -> bool:
    return False


class Reconciler:
    def __init__(
        self, aws: Aws, policy: Policy, clusters: Collection[str] = (), account: str | None = None
    ) -> None:
        self.aws, self.policy, self._clusters = aws, policy, clusters
        if not account and "account" in policy.variables:
            account = aws.account
        self._planner = Planner(policy, Place(account or "", aws.region))
        self._writer = Writer(aws)
        self._forget_owners()

    @property
    def lookup(self) -> Lookup:
        if self.aws.clock.now() - self._looked_up_at > FRESH_SECONDS:
            self._forget_owners()
        return self._lookup

    def plan(self, lineages: Sequence[Lineage], rewrite: bool = True) -> list[Plan]:
        """Plans the resources just as they are given."""
        return self._plan(inventory.with_owners(self.lookup, lineages), rewrite)

    def plan_to_write(self, lineages: Sequence[Lineage], rewrite: bool = True) -> list[Plan]:
        """The same, but reads the resources again if their owners took long to read."""
        clock, lookup = self.aws.clock, self.lookup
        started = clock.now()
        owned = inventory.with_owners(lookup, lineages)
        if clock.now() - started > FRESH_SECONDS:
            fresh = self._read([line.resource.id for line in lineages])
            owned = inventory.with_owners(lookup, fresh)
        return self._plan(owned, rewrite)

    def replan(self, ids: Sequence[str], rewrite: bool = True) -> list[Plan]:
        return self.plan_to_write(self._read(ids), rewrite)

    def write(
        self, plans: Sequence[Plan], rewrite: bool = True, out_of_time: Callable[[], bool] = _never
    ) -> Iterator[Outcome]:
        if self.policy.mode is not Mode.APPLY:
            return (Outcome(p, Result.DRY_RUN if p.writes else Result.UNCHANGED) for p in plans)
        return self.write_fresh(plans, lambda ids: self.replan(ids, rewrite), out_of_time)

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
            ids = [plan.resource.id for plan in backlog[:_READ_AGAIN]]
            try:
                fresh = {plan.resource.id: plan for plan in replan(ids)}
            except AwsError as error:
                yield from (Outcome(plan, Result.LATER, error) for plan in backlog)
                return
            plans = [fresh[name] for name in ids if name in fresh]
            del backlog[:_READ_AGAIN]

    def _plan(self, owned: Sequence[Lineage], rewrite: bool) -> list[Plan]:
        errors = self._writer.refusals.tags
        refused = {tag: f"AWS refused: {error}" for tag, error in errors.items()}
        return [self._planner.plan(lineage, rewrite=rewrite, refused=refused) for lineage in owned]

    def _read(self, ids: Sequence[str]) -> list[Lineage]:
        return inventory.chains(self.aws, inventory.by_id(self.aws, ids), kinds.KINDS)

    def _until_stale(self, out_of_time: Callable[[], bool]) -> Callable[[], bool]:
        stale_at = self.aws.clock.now() + FRESH_SECONDS
        return lambda: self.aws.clock.now() > stale_at or out_of_time()

    def _forget_owners(self) -> None:
        self._lookup = Lookup(self.aws, self.policy, self._clusters)
        self._looked_up_at = self.aws.clock.now()
