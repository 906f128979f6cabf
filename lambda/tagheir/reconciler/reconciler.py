"""Plans resources under one policy, and writes the plans while what they rest on is fresh."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tagheir.aws import inventory
from tagheir.aws.gateway import Aws
from tagheir.aws.linking import linked
from tagheir.aws.memory import Memory
from tagheir.aws.owners import with_owners
from tagheir.aws.owners.cache import OUT_OF_TIME, OwnerCache
from tagheir.aws.writer import Outcome, Result, Writer
from tagheir.model import Lineage, Ref, kinds
from tagheir.planner import Plan, Planner
from tagheir.planner.plan import Creation
from tagheir.policy import Mode, Policy
from tagheir.reconciler.round import Round

# For each resource's id, the tags not to write on it, as (key, value), each with the reason.
GivenUp = Mapping[str, Mapping[tuple[str, str], str]]

# How long a page's owners may take. Resources whose owners are not reached are put off, and come
# back a few owners at a time.
_OWNER_SECONDS = 20


@dataclass
class Reconciler:
    """Serves one sweep, one batch of events or one `apply`, and remembers what it has read."""

    aws: Aws
    policy: Policy
    writer: Writer
    clusters: Collection[str] = ()
    memory: Memory = field(default_factory=Memory)
    # Whether the invocation is about to end.
    out_of_time: Callable[[], bool] = lambda: False
    # Events name resources so new that their instance may not show yet.
    just_made: bool = False
    # Who created each resource, by its id, as far as this batch's events say.
    creations: dict[str, Creation] = field(default_factory=dict)

    def plan(self, lineages: Sequence[Lineage], read_at: float, rewrite: bool = True) -> Round:
        """For a page of resources that have been read, without their owners, since `read_at`."""
        stop_at = self.aws.clock.now() + _OWNER_SECONDS
        cache = self._cache(lambda: self.aws.clock.now() > stop_at or self.out_of_time())
        return self._plan(Round(read_at, [], rewrite=rewrite), lineages, cache)

    def reread(self, refs: Sequence[Ref], rewrite: bool = True) -> Round:
        """For resources that were put off. They have few owners, so all of those are read."""
        cache = self._cache(self.out_of_time)
        for _ in range(2):
            empty = Round(self.aws.clock.now(), [], rewrite=rewrite, insists=True)
            found = inventory.by_ref(self.aws, refs, empty.failures)
            lineages = linked(
                self.aws,
                found,
                kinds.KINDS,
                self.just_made,
                further=self.policy.follows_further_parents,
            )
            planned = self._plan(empty, lineages, cache)
            # If the owners took long, the resources are read again. The cache has the owners now.
            if not planned.is_stale(self.aws.clock) or not any(p.writes for p in planned.plans):
                break
        return planned

    def without_rewrites(self, planned: Round) -> Round:
        plans = [self._plan_one(plan.lineage, rewrite=False) for plan in planned.plans]
        return replace(planned, plans=plans, rewrite=False)

    def write(self, planned: Round, given_up: GivenUp | None = None) -> Iterator[Outcome]:
        """The outcome of each plan. After TAG_REFUSED another follows, for the remaining tags."""
        if self.policy.mode is not Mode.APPLY:
            for plan in planned.plans:
                yield Outcome(plan, Result.DRY_RUN if plan.writes else Result.UNCHANGED)
            return

        def again(plan: Plan) -> Plan:
            held = (given_up or {}).get(plan.resource.id)
            return self._plan_one(plan.lineage, planned.rewrite, held)

        plans = [again(p) if p.resource.id in (given_up or ()) else p for p in planned.plans]
        yield from replace(planned, plans=plans).write(self.writer, self.aws.clock, again)

    def _cache(self, out_of_time: Callable[[], bool]) -> OwnerCache:
        return OwnerCache(self.aws, self.clusters, self.memory, out_of_time=out_of_time)

    def _plan(self, empty: Round, lineages: Sequence[Lineage], cache: OwnerCache) -> Round:
        """First on what is remembered, and then on fresh owners for the plans that need them."""
        plans, deferred = [], []
        for cache.accepts_remembered in (True, False):
            owned, lineages = with_owners(cache, lineages, self.policy.owners_to_read), []
            for lineage in owned:
                if any(o.gap is OUT_OF_TIME for up in lineage.upwards() for o in up.owners):
                    deferred.append(lineage)
                    continue
                plan = self._plan_one(lineage, empty.rewrite)
                if lineage.is_fresh or not self._needs_fresh_owners(plan):
                    plans.append(plan)
                elif any(up.parent_remembered for up in lineage.upwards()):
                    deferred.append(lineage)
                else:
                    lineages.append(lineage)
        return replace(empty, plans=plans, deferred=deferred)

    def _needs_fresh_owners(self, plan: Plan) -> bool:
        """Only filling a key is safe on old knowledge, because the next look corrects its value.

        Without the marker nothing is corrected. Nor is a resource that a rule has begun to skip.
        """
        if plan.wants_rewrite:
            return True
        is_final = not self.policy.track or self.policy.skips_by_owners_tags
        return plan.writes and (is_final or not plan.changes)

    def _plan_one(
        self, lineage: Lineage, rewrite: bool, given_up: Mapping[tuple[str, str], str] | None = None
    ) -> Plan:
        refused, creation = self.writer.refusals.tags, self.creations.get(lineage.resource.id)
        return Planner(self.policy).plan(
            lineage, rewrite=rewrite, refused=refused, given_up=given_up, creation=creation
        )
