"""Starts and ends sweeps, and hands each back to the queue when its time is up.

    ADDING ──(nothing to rewrite, or too much)──> finished
       └────(some, within max_rewrites)──> REWRITING ──> finished

Each phase goes through every page, in the steps of `sweep_steps.py`. A change of policy starts the
sweep again.
"""

from tagheir.aws.owners import asg
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.resources.base import MAX_FILTER_VALUES
from tagheir.events.work import Cause
from tagheir.function.invocation import Invocation, retry_delay
from tagheir.function.messages import backlog_fits, request_message, sweep_message
from tagheir.function.rewrite_count import add_to_recent_rewrites
from tagheir.function.sweep_lease import LEASE_SECONDS, Answer, SweepLease
from tagheir.function.sweep_state import Phase, Sweep
from tagheir.function.sweep_steps import Steps
from tagheir.function.sweep_summary import brake, summarise
from tagheir.function.telemetry import Metric
from tagheir.model import naming
from tagheir.model.owner_types import ASG, CLUSTER
from tagheir.model.selection import Scope
from tagheir.policy import Mode

# A sweep gives up its slot this often, so that fresh events are not kept waiting.
SLICE_SECONDS = 30
# Each sweep in a batch gets at least one step, unless the invocation has already run this long.
_LAST_START_SECONDS = 80
# Lambda's own loop detection is off for this function, so every chain needs a bound.
MAX_HOPS = 2000


class Sweeper:
    """Moves sweeps on, for one invocation."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._container = invocation, invocation.container
        self._telemetry, self._policy = invocation.telemetry, invocation.policy
        self._has_stepped = False

    def advance(self, sweep: Sweep, cause: Cause = Cause.OTHER) -> bool:
        """Finishes the sweep or hands the rest back. False if it gave way to another sweep."""
        if sweep.hops >= MAX_HOPS:
            self._telemetry.failure(f"Sweep abandoned after {MAX_HOPS} invocations")
            self._telemetry.count(Metric.LEFT_UNDONE)
            return True
        # A count made under one policy says nothing about another.
        if from_the_start := sweep.policy != self._invocation.policy_digest:
            sweep.scope, sweep.policy = self._widened(sweep.scope), self._invocation.policy_digest
            sweep.start_phase(Phase.ADDING)
            self._container.sweep_memories.pop(sweep.id, None)
        lease = SweepLease(self._invocation, sweep)
        if sweep.scope is None and (answer := lease.take(cause, from_the_start)) is not Answer.GO:
            self._telemetry.count("sweeps_merged")
            if answer is Answer.WATCH:
                self._invocation.queue.send(request_message(Cause.WATCHING), LEASE_SECONDS)
            return False
        memory = self._container.sweep_memories.setdefault(sweep.id, self._container.new_memory())
        if not self._run(
            sweep, Steps(self._invocation, sweep, memory, lease.is_first_under_policy)
        ):
            self._hand_back(sweep)
            return True
        self._container.sweep_memories.pop(sweep.id, None)
        summarise(self._telemetry, self._policy, sweep)
        if sweep.scope is None and lease.release():
            self._invocation.queue.send(request_message(Cause.WATCHING))
        return True

    def _run(self, sweep: Sweep, steps: Steps) -> bool:
        """Returns whether the sweep has finished."""
        deadline = self._invocation.deadline
        has_time = not (self._has_stepped and deadline.has_used(_LAST_START_SECONDS))
        while has_time:
            self._has_stepped, failures = True, sweep.page_failures
            steps.take_one()
            if sweep.position is None and not sweep.backlog and not self._next_phase(sweep):
                return True
            # A backlog that no message can carry has to be worked down first.
            has_time = not deadline.has_used(SLICE_SECONDS) and sweep.page_failures <= failures
            has_time |= not backlog_fits(sweep.backlog) and not deadline.is_near()
        return False

    def _hand_back(self, sweep: Sweep) -> None:
        while not backlog_fits(sweep.backlog):
            sweep.tally.unwritten += len(sweep.backlog.take())
        sweep.hops += 1
        delay = retry_delay(sweep.page_failures) if sweep.page_failures else 0
        self._invocation.queue.send(sweep_message(sweep), delay)

    def _widened(self, scope: Scope | None) -> Scope | None:
        """A kOps cluster's tags are made of its groups' tags, so they change together."""
        if not scope or scope.owner != ASG or CLUSTER not in self._policy.inherit_from:
            return scope
        groups = asg.by_name(OwnerCache(self._container.aws), scope.names)
        offered = (self._policy.tags_offered_by(groups[name]) for name in scope.names)
        clusters = {tags.get(naming.KOPS_CLUSTER_TAG) for tags in offered}
        names = sorted(filter(None, clusters))
        if not names:
            return scope
        return Scope(CLUSTER, tuple(names)) if len(names) == len(clusters) else None

    def _next_phase(self, sweep: Sweep) -> bool:
        """Ends a phase, and returns whether another follows."""
        policy, wanted = self._policy, sweep.rewrites.wanted
        if sweep.phase is Phase.REWRITING:
            if held_back := sweep.rewrites.held_back:
                brake(self._telemetry, policy, held_back + sweep.tally.rewritten)
            return False
        total: int | None = wanted
        if wanted and sweep.scope and policy.mode is Mode.APPLY:
            total = add_to_recent_rewrites(self._invocation, wanted)
        if (total or wanted) > policy.max_rewrites:
            brake(self._telemetry, policy, total or wanted)
            return False
        if total is None and sweep.scope and len(sweep.scope.names) > MAX_FILTER_VALUES:
            # So large a change probably goes on in other batches. With no table to add them up,
            # only a whole sweep can count all of it.
            self._invocation.queue.send(request_message(Cause.OTHER))
            return False
        if wanted and policy.mode is Mode.APPLY:
            sweep.start_phase(Phase.REWRITING)
            return True
        return False
