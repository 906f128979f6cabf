"""One step of a sweep: either the next page, or a round of what earlier pages put off.

A page that needs a few distinct writes is written at once. One that needs many could not be
written while it is fresh, so its resources join the backlog. There they meet those of later pages
that need the same write, and are read again a few owners at a time.
"""

from collections.abc import Collection

from tagheir.aws.errors import AwsError
from tagheir.aws.inventory import Failures
from tagheir.aws.lazy import lazy
from tagheir.aws.memory import Memory
from tagheir.aws.walk import Position, Walk
from tagheir.aws.writer import Outcome, Result
from tagheir.function.invocation import Invocation
from tagheir.function.messages import backlog_has_room
from tagheir.function.siblings import sibling_plans
from tagheir.function.sweep_state import Phase, Sweep
from tagheir.model import Absence, Lineage
from tagheir.planner import Plan
from tagheir.planner.backfill import waits_for_backfill
from tagheir.policy import Mode
from tagheir.reconciler import Round
from tagheir.reconciler.backlog import GROUPS_PER_ROUND, write_signature
from tagheir.tags.marker import MARKER_KEY

MAX_FAILED_READS = 10
MAX_REPEATS = 2


class Steps:
    """Changes the sweep that it is given."""

    def __init__(
        self, invocation: Invocation, sweep: Sweep, memory: Memory, is_first_under_policy: bool
    ) -> None:
        self._invocation, self._sweep = invocation, sweep
        self._telemetry, self._policy = invocation.telemetry, invocation.policy
        self._is_first_under_policy = is_first_under_policy
        self._reconciler = invocation.reconciler(memory, for_events=False)
        self._walk = Walk(
            invocation.container.aws,
            self._policy.resources,
            sweep.scope,
            memory,
            self._policy.follows_further_parents,
        )

    def take_one(self) -> None:
        sweep = self._sweep
        sweep.position = sweep.position and self._walk.resume(sweep.position)
        if sweep.position and backlog_has_room(sweep.backlog):
            self._page(sweep.position)
        elif sweep.backlog:
            self._from_backlog()
        self._telemetry.flush_unchanged()

    def _page(self, position: Position) -> None:
        sweep, read_at = self._sweep, self._reconciler.aws.clock.now()
        failures: Failures = {}
        try:
            lineages, following = self._walk.read_page(position, failures)
            left = {id(lineage) for lineage in lineages if not self._is_due(lineage)}
        except AwsError as error:
            self._after_failed_page(position, error)
            return
        if self._may_repeat and any(error.retryable for error in failures.values()):
            sweep.page_failures += 1
            return
        sweep.position = following
        self._skip(failures)
        sweep.tally.left_for_backfill += len(left)
        for lineage in lineages:
            if id(lineage) in left:
                sweep.tally.see(self._policy.lacking(lineage.resource.tags))
        due = [lineage for lineage in lineages if id(lineage) not in left]
        planned = self._reconciler.plan(due, read_at, self._rewrites)
        stage_goes_on = following is not None and following.stage == position.stage
        if (stage_goes_on or sweep.backlog) and self._policy.mode is Mode.APPLY:
            self._put_off_many_writes(planned)
        self._settle(planned, troubled=False)

    def _after_failed_page(self, position: Position, error: AwsError) -> None:
        sweep = self._sweep
        has_expired = position.token and "token" in str(error).lower()
        if error.retryable and sweep.page_failures < MAX_FAILED_READS:
            sweep.page_failures += 1
        elif has_expired and sweep.restarts < MAX_REPEATS:
            self._telemetry.log("warning", "retry", "Sweep starts again", error=str(error))
            sweep.restarts += 1
            sweep.start_phase(Phase.ADDING)
        else:
            self._skip({position.stage or "": error})
            sweep.position, sweep.page_failures = self._walk.after_stage(position), 0

    def _put_off_many_writes(self, planned: Round) -> None:
        backlog, plans = self._sweep.backlog, planned.plans
        are_many = len({write_signature(plan) for plan in plans if plan.writes}) > GROUPS_PER_ROUND
        planned.plans = now = list[Plan]()
        for plan in plans:
            if plan.writes and (are_many or backlog.has_write_like(plan)):
                backlog.add(plan)
            else:
                now.append(plan)

    def _from_backlog(self) -> None:
        sweep = self._sweep
        taken = sweep.backlog.take()
        planned = self._reconciler.reread(taken.refs, self._rewrites)
        failures = planned.failures
        again = {kind for kind, error in failures.items() if error.retryable and self._may_repeat}
        sweep.backlog.put_back(taken, again)
        self._skip({kind: error for kind, error in failures.items() if kind not in again})
        siblings = []
        if sweep.position and sweep.scope is None and not self._rewrites:
            siblings = sibling_plans(self._reconciler, planned, self._is_due)
        planned.plans = [*planned.plans, *siblings]
        self._settle(planned, bool(again), {plan.resource.id for plan in siblings})

    def _skip(self, failures: Failures) -> None:
        for kind, error in failures.items():
            self._telemetry.failure(f"Sweep skips {kind}s", error=str(error))
            self._sweep.tally.unread_pages += 1

    def _settle(self, planned: Round, troubled: bool, extras: Collection[str] = ()) -> None:
        """Writes the round. Each of its resources is then either counted or in the backlog.

        The `extras` only come along for a write, and are counted with their own page.
        """
        sweep, planned = self._sweep, self._within_max_rewrites(planned)
        for lineage in planned.deferred:
            sweep.backlog.add(lineage)
        for outcome in self._invocation.write(self._reconciler, planned, self._expects_bare):
            self._telemetry.record(outcome, sweep.event_id, self._policy)
            if outcome.result is Result.WRITTEN:
                sweep.tally.tagged += 1
                sweep.tally.rewritten += planned.rewrite and outcome.plan.wants_rewrite
            if outcome.plan.resource.id in extras:
                continue
            if outcome.result is Result.UNTRIED or _may_have_ended(outcome, planned):
                sweep.backlog.add(outcome.plan)
            elif self._may_repeat and _is_worth_repeating(outcome):
                sweep.backlog.add(outcome.plan)
                troubled = True
            elif outcome.result is not Result.TAG_REFUSED:
                self._count(outcome, planned.rewrite)
        sweep.page_failures = sweep.page_failures + 1 if troubled else 0

    def _within_max_rewrites(self, planned: Round) -> Round:
        """More may have changed since the first phase counted."""
        sweep = self._sweep
        wanted = sum(plan.wants_rewrite for plan in planned.plans)
        total = sweep.tally.rewritten + sweep.rewrites.held_back + wanted
        if sweep.phase is Phase.REWRITING and wanted and total > self._policy.max_rewrites:
            return self._reconciler.without_rewrites(planned)
        return planned

    def _count(self, outcome: Outcome, could_rewrite: bool) -> None:
        sweep, plan, result = self._sweep, outcome.plan, outcome.result
        tags = plan.tags_after if result is Result.WRITTEN else plan.resource.tags
        sweep.tally.see(self._policy.lacking(tags))
        sweep.tally.unwritten += result in (Result.LATER, Result.FAILED)
        sweep.tally.would_tag += result is Result.DRY_RUN
        sweep.tally.strays += any(decision.is_stray for decision in plan.decisions)
        sweep.rewrites.wanted += plan.wants_rewrite
        if sweep.phase is Phase.REWRITING and not could_rewrite:
            sweep.rewrites.held_back += plan.wants_rewrite

    @property
    def _rewrites(self) -> bool:
        return self._sweep.phase is Phase.REWRITING or self._policy.mode is Mode.DRY_RUN

    @property
    def _may_repeat(self) -> bool:
        return self._sweep.page_failures < MAX_REPEATS

    def _expects_bare(self, lineage: Lineage) -> bool:
        """A new policy, or an owner's new tag, explains why a resource has had none of ours."""
        if not (scope := self._sweep.scope):
            return self._is_first_under_policy
        edited = scope.member_of(lineage) if scope.is_of_resources else None
        # If tagheir has tagged that resource before, it has tagged what was attached to it too.
        return not edited or (edited is not lineage and MARKER_KEY not in edited.resource.tags)

    def _is_due(self, lineage: Lineage) -> bool:
        return not waits_for_backfill(self._policy, lineage, lambda: self._deployed_at)

    @lazy
    def _deployed_at(self) -> float:
        return self._invocation.queue.created_at()


def _may_have_ended(outcome: Outcome, planned: Round) -> bool:
    """An id that a write does not find is read again. Usually it has gone, which is no trouble."""
    is_missing = outcome.result is Result.LATER and not (outcome.error and outcome.error.retryable)
    return is_missing and not planned.insists


def _is_worth_repeating(outcome: Outcome) -> bool:
    if outcome.result is Result.TAG_REFUSED:
        return False
    owner_may_answer = any(
        gap.absence is Absence.UNREADABLE and gap.retryable for gap in outcome.plan.waits
    )
    return owner_may_answer or outcome.result is Result.LATER
