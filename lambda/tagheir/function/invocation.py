"""What the parts of one invocation share."""

from dataclasses import dataclass
from typing import Any

from tagheir.aws.queue import Queue
from tagheir.function.telemetry import Telemetry
from tagheir.reconciler import Reconciler

_RESERVE_MILLISECONDS = 45_000
_MAX_DELAY_SECONDS = 300


def retry_delay(attempt: int) -> int:
    """Seconds to wait after that attempt. Ten attempts outlast a node's 15 minutes to register."""
    return int(min(5 * 2 ** min(attempt - 1, 10), _MAX_DELAY_SECONDS))


class Deadline:
    """Says when to stop working and hand the rest back to the queue."""

    def __init__(self, context: Any) -> None:
        self._remaining = getattr(context, "get_remaining_time_in_millis", lambda: float("inf"))
        self._reserve = min(_RESERVE_MILLISECONDS, self._remaining() / 4)

    def is_near(self) -> bool:
        return bool(self._remaining() <= self._reserve)


@dataclass(frozen=True)
class Invocation:
    """What hints and sweeps need in order to do their work."""

    reconciler: Reconciler
    policy_digest: str
    queue: Queue
    deadline: Deadline
    telemetry: Telemetry
