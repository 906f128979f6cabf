"""Which clusters do not answer, so that waiting for them takes little of the function's time."""

from tagheir.model import Gap

# A cluster is left alone for this many times as long as all of the silent ones take to fail.
_PAUSE_FACTOR = 10
_MAX_PAUSE_SECONDS = 300
# A quicker failure, such as a refused connection, holds nothing up.
_SLOW_SECONDS = 1


class Outages:
    """Lives as long as the function's container."""

    def __init__(self) -> None:
        self._silent: dict[str, tuple[Gap, float]] = {}
        self._answering: set[str] = set()
        self._last_timeout = 0.0

    def answered(self, cluster: str) -> None:
        self._silent.pop(cluster, None)
        self._answering.add(cluster)

    def failed(self, cluster: str, gap: Gap, asked_at: float, now: float) -> None:
        if now - asked_at < _SLOW_SECONDS:
            return
        # One timeout by itself may be a hiccup, and the next attempt asks again.
        silent = len({*self._silent, cluster}) if self._silent else 0
        pause = min(_PAUSE_FACTOR * (now - asked_at) * silent, _MAX_PAUSE_SECONDS)
        self._silent[cluster], self._last_timeout = (gap, now + pause), now
        self._answering.discard(cluster)

    def paused(self, now: float) -> dict[str, Gap]:
        """The clusters that are not to be asked now, each with its last failure."""
        return {cluster: gap for cluster, (gap, until) in self._silent.items() if now < until}

    def would_be_second_wait(self, cluster: str, since: float) -> bool:
        """Whether one has timed out since then, and nothing says that this one will not."""
        return self._last_timeout > since and cluster not in self._answering
