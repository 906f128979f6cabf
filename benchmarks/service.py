"""SQS and Lambda in simulated time, with the stack's own batch size, window and concurrency."""

import contextlib
import heapq
import itertools
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.metered import Meter
from tagheir.function.batch import handle
from tagheir.settings import DEFAULT_CONCURRENCY, Settings
from tagheir_blueprint.function import BATCH_SIZE, BATCH_WINDOW_SECONDS, TIMEOUT_SECONDS
from tagheir_simulator.account import VirtualClock
from tagheir_simulator.function import SETTINGS, Context, new_container, sqs_batch
from tests.support.drivers import Simulation

# Lambda's CPU for each message in a batch: assumed, and generous.
CPU_SECONDS_PER_MESSAGE = 0.005

# Is told of each call: when it was made, when it was answered, its name, request and reply.
Watcher = Callable[[float, float, str, dict[str, Any], dict[str, Any]], None]


class Service:
    """Two containers, each with its own clock and memory. The one that is free first goes next."""

    def __init__(self, simulation: Simulation, settings: Settings = SETTINGS) -> None:
        self.simulation, self.meter = simulation, Meter(simulation.account)
        self.start = simulation.clock.now()
        self.watchers: list[Watcher] = []
        self.summaries: list[dict[str, Any]] = []
        self.longest_invocation, self.failed_messages = 0.0, 0
        self._clocks = [VirtualClock(self.start) for _ in range(DEFAULT_CONCURRENCY)]
        self._containers = [
            new_container(partial(self._call, c), c, settings) for c in self._clocks
        ]
        self._queue: list[tuple[float, int, Any]] = []
        self._changes: list[tuple[float, int, Callable[[], Any]]] = []
        self._serial, self._running = itertools.count(), self._clocks[0]

    def send(self, message: Any, after: float = 0, change: Callable[[], Any] | None = None) -> None:
        """`change` is what happens to the account at that moment."""
        heapq.heappush(self._queue, (self.start + after, serial := next(self._serial), message))
        if change:
            heapq.heappush(self._changes, (self.start + after, serial, change))

    def run(self) -> "Service":
        """Until the queue is empty."""
        with contextlib.redirect_stdout(self):
            while self._queue:
                clock = min(self._clocks, key=VirtualClock.now)
                poller = self._clocks.index(clock)
                batch = self._gather(clock, poller)
                while self._changes and self._changes[0][0] <= clock.now():
                    heapq.heappop(self._changes)[2]()
                started, context = clock.now(), Context(clock, TIMEOUT_SECONDS)
                clock.sleep(CPU_SECONDS_PER_MESSAGE * len(batch))
                self._running = clock
                reply = handle(sqs_batch(batch), context, self._containers[poller])
                self.failed_messages += len(reply["batchItemFailures"])
                self.longest_invocation = max(self.longest_invocation, clock.now() - started)
        self.simulation.clock.time = max(clock.now() for clock in self._clocks)
        return self

    @property
    def minutes(self) -> float:
        """Until the last sweep ended, waits on the queue included."""
        return (self.summaries[-1]["at"] - self.start) / 60

    @property
    def whole_sweeps(self) -> list[dict[str, Any]]:
        return [line for line in self.summaries if line["type"] == "sweep"]

    def write(self, text: str) -> None:
        """Stands in for the log, of which only sweeps' summaries are kept."""
        if '"type":"sweep"' in text or '"type":"follow"' in text:
            self.summaries.append(json.loads(text) | {"at": self._running.now()})

    def flush(self) -> None:
        pass

    def _gather(self, clock: VirtualClock, poller: int) -> list[Any]:
        """Takes what is waiting, and its share of what arrives while its window is open."""
        opens = max(clock.now(), self._queue[0][0])
        closes, batch, passed = opens + BATCH_WINDOW_SECONDS, [], []
        while self._queue and self._queue[0][0] <= closes and len(batch) < BATCH_SIZE:
            entry = heapq.heappop(self._queue)
            if entry[0] > opens and entry[1] % DEFAULT_CONCURRENCY != poller:
                passed.append(entry)
            else:
                batch.append(entry)
        for entry in passed:
            heapq.heappush(self._queue, entry)
        clock.time = max(opens, batch[-1][0]) if len(batch) == BATCH_SIZE else closes
        return [message for _, _, message in batch]

    def _call(self, clock: VirtualClock, client: str, operation: str, request: Any) -> Any:
        asked_at = clock.now()
        reply = self.meter.call(clock, client, operation, request)
        while self.simulation.outbox:
            body, delay = self.simulation.outbox.pop()
            self.send(json.loads(body), clock.now() + delay - self.start)
        for watcher in self.watchers:
            watcher(asked_at, clock.now(), operation, request, reply)
        return reply


def first_writes(service: Service) -> dict[str, float]:
    """Fills with the time at which each resource is first written to."""
    times: dict[str, float] = {}

    def watch(_: float, answered_at: float, operation: str, request: Any, reply: Any) -> None:
        for name in request["Resources"] if operation == "CreateTags" else ():
            times.setdefault(name, answered_at)

    service.watchers.append(watch)
    return times
