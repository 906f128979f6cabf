"""Starts and ends sweeps, and hands each back to the queue when its time is up.

    ADDING ──(nothing to rewrite, or too much)──> finished
       └────(some, within max_rewrites)──> REWRITING ──> finished

Each phase goes through every page, in the steps of `sweep_steps.py`. A change of policy starts the
sweep again.
"""

from dataclasses import replace

from tagheir.aws.memory import Memory
from tagheir.aws.owners import asg
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.resources.base import MAX_FILTER_VALUES
from tagheir.events.work import Cause
from tagheir.function.invocation import Invocation, retry_delay
from tagheir.function.messages import backlog_fits, can_be_sent, request_message, sweep_message
from tagheir.function.rewrite_count import add_to_recent_rewrites
from tagheir.function.sweep_lease import LEASE_SECONDS, Answer, SweepLease
from tagheir.function.sweep_state import Phase, Sweep
from tagheir.function.sweep_steps import Steps
from tagheir.function.sweep_summary import brake, summarise
from tagheir.function.telemetry import Metric
from tagheir.model import naming
from tagheir.model.owner_types import ASG, CLUSTER, NETWORK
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
        if sweep.scope and not sweep.scope.is_of_resources and sweep.hops == 0:
            lease.note_owner_change()
        steps = Steps(self._invocation, sweep, self._memory(lease), lease.is_first_under_policy)
        if not self._run(lease, steps):
            self._hand_back(sweep)
            return True
        self._container.sweep_memories.pop(sweep.id, None)
        summarise(self._telemetry, self._policy, sweep)
        if sweep.scope is None and lease.release():
            self._invocation.queue.send(request_message(Cause.WATCHING))
        return True

    def _memory(self, lease: SweepLease) -> Memory:
        """Without `prune` nothing takes back a copy of a tag that its owner has since dropped.

        So a whole sweep forgets what it has read when an owner changes. One that follows a change
        has few owners to read, and reads them in each invocation.
        """
        memories, sweep = self._container.sweep_memories, lease.sweep
        if sweep.scope:
            return replace(self._container.new_memory(), allows_lagging_reads=False)
        if sweep.id not in memories or memories[sweep.id][0] != lease.owner_changes:
            memories[sweep.id] = (lease.owner_changes, self._container.new_memory())
        return memories[sweep.id][1]

    def _run(self, lease: SweepLease, steps: Steps) -> bool:
        """Returns whether the sweep has finished."""
        sweep, deadline = lease.sweep, self._invocation.deadline
        has_time = not (self._has_stepped and deadline.has_used(_LAST_START_SECONDS))
        while has_time:
            self._has_stepped, failures = True, sweep.page_failures
            steps.take_one()
            if sweep.position is None and not sweep.backlog and not self._next_phase(lease):
                return True
            # A backlog that no message can carry has to be worked down first.
            has_time = not deadline.has_used(SLICE_SECONDS) and sweep.page_failures <= failures
            has_time |= not backlog_fits(sweep.backlog) and not deadline.is_near()
        return False

    def _hand_back(self, sweep: Sweep) -> None:
        sweep.hops += 1
        while sweep.backlog and not can_be_sent(sweep):
            sweep.tally.unwritten += len(sweep.backlog.take())
        delay = retry_delay(sweep.page_failures) if sweep.page_failures else 0
        self._invocation.queue.send(sweep_message(sweep), delay)

    def _widened(self, scope: Scope | None) -> Scope | None:
        """A kOps cluster's tags are made of its groups' tags, so they change together.

        A subnet or a VPC holds resources of every kind, and only a whole sweep finds them all.
        """
        if scope and scope.owner == NETWORK:
            return None
        if not scope or scope.owner != ASG or CLUSTER not in self._policy.inherit_from:
            return scope
        groups = asg.by_name(OwnerCache(self._container.aws), scope.names)
        offered = (self._policy.tags_offered_by(groups[name]) for name in scope.names)
        clusters = {tags.get(naming.KOPS_CLUSTER_TAG) for tags in offered}
        names = sorted(filter(None, clusters))
        if not names:
            return scope
        return Scope(CLUSTER, tuple(names)) if len(names) == len(clusters) else None

    def _next_phase(self, lease: SweepLease) -> bool:
        """Ends a phase, and returns whether another follows."""
        sweep, policy, wanted = lease.sweep, self._policy, lease.sweep.rewrites.wanted
        if sweep.phase is Phase.REWRITING:
            if held_back := sweep.rewrites.held_back:
                brake(self._telemetry, policy, held_back + sweep.tally.rewritten)
            return False
        if not wanted:
            return False
        applies = policy.mode is Mode.APPLY
        recent = (
            add_to_recent_rewrites(self._invocation, wanted) if sweep.scope and applies else None
        )
        total = recent.asked if recent else wanted + lease.rewritten_before_brake
        if total > policy.max_rewrites:
            brake(self._telemetry, policy, total)
            if recent and recent.allowed:
                lease.note_brake(recent.allowed)
            return False
        if applies and not recent and sweep.scope and len(sweep.scope.names) > MAX_FILTER_VALUES:
            # So large a change probably goes on in other batches. With no table to add them up,
            # only a whole sweep can count all of it.
            self._invocation.queue.send(request_message(Cause.OTHER))
            return False
        if applies:
            sweep.start_phase(Phase.REWRITING)
        return applies
