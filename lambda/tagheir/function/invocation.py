"""What the parts of one invocation share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tagheir.aws.memory import Memory
from tagheir.aws.pacing import TimeSource
from tagheir.aws.queue import Queue
from tagheir.aws.refusals import Refusals
from tagheir.aws.writer import Outcome, Result, Writer
from tagheir.function.container import Container
from tagheir.function.put_backs import PutBacks
from tagheir.function.telemetry import Telemetry
from tagheir.model import Lineage
from tagheir.policy import Mode, Policy
from tagheir.reconciler import Reconciler, Round

# An invocation holds one of few slots, so it stops long before Lambda's timeout would stop it.
_MAX_SECONDS = 100
_RESERVE_MILLISECONDS = 45_000
_MAX_DELAY_SECONDS = 300


def retry_delay(attempt: int) -> int:
    """Seconds to wait after that attempt. Ten attempts outlast a node's 15 minutes to register."""
    return int(min(5 * 2 ** min(attempt - 1, 10), _MAX_DELAY_SECONDS))


class Deadline:
    """Says when to stop working and hand the rest back to the queue."""

    def __init__(self, context: Any, clock: TimeSource) -> None:
        self._clock, self._started = clock, clock.now()
        self._remaining = getattr(context, "get_remaining_time_in_millis", lambda: float("inf"))
        self._reserve = min(_RESERVE_MILLISECONDS, self._remaining() / 4)

    def is_near(self) -> bool:
        return self.has_used(_MAX_SECONDS)

    def has_used(self, seconds: float) -> bool:
        """Whether that much of the invocation has gone, or else nearly all of Lambda's time."""
        return self._clock.now() - self._started >= seconds or self._remaining() <= self._reserve


@dataclass(frozen=True)
class Invocation:
    """What hints and sweeps need in order to do their work."""

    container: Container
    policy: Policy
    # A hash of the policy's text, and the number of its version in SSM.
    policy_digest: str
    policy_version: int | None
    queue: Queue
    deadline: Deadline
    telemetry: Telemetry
    put_backs: PutBacks

    def reconciler(self, memory: Memory, for_events: bool) -> Reconciler:
        container = self.container
        writer = Writer(container.aws, Refusals(container.denied_kinds, thorough=not for_events))
        clusters, out_of_time = container.settings.clusters, self.deadline.is_near
        return Reconciler(
            container.aws, self.policy, writer, clusters, memory, out_of_time, for_events
        )

    def write(
        self, reconciler: Reconciler, planned: Round, expects_bare: Callable[[Lineage], bool]
    ) -> Iterator[Outcome]:
        """Writes the round, but for the tags that have been put back too often."""
        writing = [
            plan for plan in planned.plans if plan.changes and self.policy.mode is Mode.APPLY
        ]
        given_up, written = self.put_backs.screen(writing, expects_bare), []
        for outcome in reconciler.write(planned, given_up):
            if outcome.result is Result.WRITTEN:
                written.append(outcome.plan)
            yield outcome
        self.put_backs.record(written, expects_bare)
