"""Walks the account, or all that inherits from an owner, a page at a time.

    ADDING ──(nothing to rewrite, or too much)──> finished
       └────(some, within max_rewrites)──> REWRITING ──> finished

Each phase goes through every stage and page. A page is done, repeated, or at last passed over.
A change of policy, or a page token that has expired, starts the sweep again.
"""

from dataclasses import dataclass, field, replace

from tagheir.aws import walk
from tagheir.aws.errors import AwsError
from tagheir.aws.owners import asg
from tagheir.aws.writer import Outcome, Result
from tagheir.function.invocation import Invocation, retry_delay
from tagheir.function.messages import sweep_message
from tagheir.function.sweep_state import Phase, Position, Rewrites, Sweep, Tally
from tagheir.function.sweep_summary import brake, summarise
from tagheir.model import Absence, Lineage, Tags, naming
from tagheir.model.owner_types import ASG, CLUSTER
from tagheir.model.selection import Scope
from tagheir.planner import Plan
from tagheir.planner.plan import missing_keys
from tagheir.policy import Mode
from tagheir.tags.marker import MARKER_KEY

# A sweep gives up its slot this often, so that fresh events are not kept waiting.
SLICE_SECONDS = 30
# Lambda's own loop detection is off for this function, so every chain needs a bound.
MAX_HOPS = 2000
MAX_FAILED_READS = 10
MAX_REPEATS = 2
_DAY = 24 * 3600


@dataclass
class _PageResult:
    tally: Tally = field(default_factory=Tally)
    rewrites: Rewrites = field(default_factory=Rewrites)
    # A read or a write failed in a way that trying again soon might mend.
    troubled: bool = False
    out_of_time: bool = False


class Sweeper:
    """Moves sweeps on, for one invocation."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._telemetry = invocation.telemetry
        self._reconciler = invocation.reconciler
        self._policy = invocation.reconciler.policy
        self._clock = invocation.reconciler.aws.clock
        self._yield_at: float | None = None
        self._deployed_at: float | None = None

    def advance(self, sweep: Sweep) -> None:
        """Finishes the sweep or hands the rest back. The first page is read however late it is."""
        if sweep.hops >= MAX_HOPS:
            self._telemetry.failure(f"Sweep abandoned after {MAX_HOPS} invocations")
            return
        if sweep.policy != self._invocation.policy_digest:
            # A count made under one policy says nothing about another.
            sweep = self._from_the_start(sweep)
        while self._has_time():
            failures = sweep.page_failures
            if (following := self._step(sweep)) is None:
                return
            sweep = following
            if sweep.page_failures > failures:
                break
        delay = retry_delay(sweep.page_failures) if sweep.page_failures else 0
        self._invocation.queue.send(sweep_message(replace(sweep, hops=sweep.hops + 1)), delay)

    def _has_time(self) -> bool:
        if self._yield_at is None:
            self._yield_at = self._clock.now() + SLICE_SECONDS
            return True
        return self._clock.now() < self._yield_at and not self._invocation.deadline.is_near()

    def _from_the_start(self, sweep: Sweep) -> Sweep:
        digest = self._invocation.policy_digest
        return Sweep(self._widened(sweep.scope), sweep.event_id, digest, hops=sweep.hops)

    def _widened(self, scope: Scope | None) -> Scope | None:
        """A kOps cluster's tags are made of its groups' tags, so they change together."""
        if not scope or scope.owner != ASG or CLUSTER not in self._policy.inherit_from:
            return scope
        groups = asg.by_name(self._reconciler.owners, scope.names)
        offered = (self._policy.tags_offered_by(groups[name]) for name in scope.names)
        clusters = {tags.get(naming.KOPS_CLUSTER_TAG) for tags in offered}
        names = sorted(filter(None, clusters))
        if not names:
            return scope
        return Scope(CLUSTER, tuple(names)) if len(names) == len(clusters) else None

    def _step(self, sweep: Sweep) -> Sweep | None:
        """Tries one page. Returns what is left of the sweep, if anything."""
        wanted = self._policy.resources
        if not (stages := walk.stages(wanted, sweep.scope)):
            return self._end_phase(sweep)
        stage = sweep.position.stage if sweep.position.stage in stages else stages[0]
        later_stages = stages[stages.index(stage) + 1 :]
        try:
            lineages, token = walk.read_page(
                self._reconciler.aws, stage, sweep.position.token, wanted, sweep.scope
            )
            result = self._reconcile(sweep, lineages)
        except AwsError as error:
            if retry := self._after_failed_read(sweep, error):
                return retry
            self._telemetry.failure(f"Sweep skips {stage}s", error=str(error))
            result, token = _PageResult(Tally(unread_pages=1)), None
        if repeat := _repeat_of_page(sweep, result):
            return repeat
        sweep = replace(
            sweep,
            tally=sweep.tally + result.tally,
            rewrites=sweep.rewrites + result.rewrites,
            page_failures=0,
        )
        if token or later_stages:
            return replace(sweep, position=Position(stage if token else later_stages[0], token))
        return self._end_phase(sweep)

    def _after_failed_read(self, sweep: Sweep, error: AwsError) -> Sweep | None:
        """How to try again, if that is worth it."""
        if error.retryable and sweep.page_failures < MAX_FAILED_READS:
            return replace(sweep, page_failures=sweep.page_failures + 1)
        has_expired = sweep.position.token and "token" in str(error).lower()
        if has_expired and sweep.restarts < MAX_REPEATS:
            self._telemetry.log("warning", "retry", "Sweep starts again", error=str(error))
            return replace(self._from_the_start(sweep), restarts=sweep.restarts + 1)
        return None

    def _reconcile(self, sweep: Sweep, lineages: list[Lineage]) -> _PageResult:
        due = [lineage for lineage in lineages if self._is_due(lineage)]
        plans, rewrite, rewrites = self._plan(sweep, due)
        tally = Tally(seen=len(lineages), left_for_backfill=len(lineages) - len(due))
        result = _PageResult(tally, rewrites)
        tags: dict[str, Tags] = {line.resource.id: line.resource.tags for line in lineages}
        stop_at = self._clock.now() + SLICE_SECONDS
        for outcome in self._reconciler.write(
            plans,
            rewrite,
            lambda: self._clock.now() > stop_at or self._invocation.deadline.is_near(),
        ):
            self._telemetry.record(outcome, sweep.event_id, self._policy.required)
            _count(result, outcome, rewrite)
            if outcome.result is Result.WRITTEN:
                tags[outcome.plan.resource.id] = outcome.plan.tags_after
        self._telemetry.flush_unchanged()
        for resource_tags in tags.values():
            missing = missing_keys(self._policy.required, resource_tags)
            tally.missing.update(missing)
            tally.covered += not missing
        return result

    def _plan(self, sweep: Sweep, due: list[Lineage]) -> tuple[list[Plan], bool, Rewrites]:
        """The plans, whether they may rewrite, and their count."""
        rewriting = sweep.phase is Phase.REWRITING
        rewrite = rewriting or self._policy.mode is Mode.DRY_RUN
        plans = self._reconciler.plan_to_write(due, rewrite)
        wanted = sum(plan.wants_rewrite for plan in plans)
        so_far = sweep.tally.rewritten + sweep.rewrites.held_back
        if rewriting and so_far + wanted > self._policy.max_rewrites:
            # Something has changed since the count.
            return self._reconciler.plan_to_write(due, False), False, Rewrites(wanted, wanted)
        return plans, rewrite, Rewrites(wanted)

    def _is_due(self, lineage: Lineage) -> bool:
        """A first deploy must not touch the old estate until the policy asks for that."""
        resource = lineage.resource
        if self._policy.backfill or MARKER_KEY in resource.tags or resource.active_since is None:
            return True
        parent = lineage.parent.resource if isinstance(lineage.parent, Lineage) else resource
        self._deployed_at = self._deployed_at or self._invocation.queue.created_at()
        return max(resource.active_since, parent.active_since or 0) >= self._deployed_at - _DAY

    def _end_phase(self, sweep: Sweep) -> Sweep | None:
        policy, rewrites = self._policy, sweep.rewrites
        if sweep.phase is Phase.REWRITING:
            if rewrites.held_back:
                brake(self._telemetry, policy, rewrites.held_back + sweep.tally.rewritten)
        elif rewrites.wanted > policy.max_rewrites:
            brake(self._telemetry, policy, rewrites.wanted)
        elif rewrites.wanted and policy.mode is Mode.APPLY:
            again = Sweep(sweep.scope, sweep.event_id, sweep.policy, hops=sweep.hops)
            return replace(again, phase=Phase.REWRITING, tally=sweep.tally.of_writes())
        summarise(self._telemetry, policy, sweep)
        return None


def _count(page: _PageResult, outcome: Outcome, rewrite: bool) -> None:
    result, waits = outcome.result, outcome.plan.waits
    page.troubled |= any(gap.absence is Absence.UNREADABLE and gap.retryable for gap in waits)
    page.troubled |= result is Result.LATER and bool(outcome.error and outcome.error.retryable)
    page.out_of_time |= result is Result.UNTRIED
    page.tally.unwritten += result in (Result.LATER, Result.FAILED, Result.UNTRIED)
    page.tally.would_tag += result is Result.DRY_RUN
    page.tally.tagged += result is Result.WRITTEN
    page.tally.rewritten += result is Result.WRITTEN and rewrite and outcome.plan.wants_rewrite


def _repeat_of_page(sweep: Sweep, page: _PageResult) -> Sweep | None:
    """A page that runs out of time is repeated for as long as that gets tags written."""
    tally = sweep.tally + page.tally.of_writes()
    if page.out_of_time and page.tally.tagged:
        return replace(sweep, tally=tally, page_failures=0)
    if (page.troubled or page.out_of_time) and sweep.page_failures < MAX_REPEATS:
        return replace(sweep, tally=tally, page_failures=sweep.page_failures + 1)
    return None
