"""5,000 launches in five minutes, through the stack's own batch size, window and concurrency."""

import contextlib
import heapq
import itertools
import json
import os
import random
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.figure import Figure
from benchmarks.metered import Meter
from tagheir.aws.gateway import Aws
from tagheir.function.batch import handle
from tagheir.settings import DEFAULT_CONCURRENCY
from tagheir_cdk.queueing import BATCH_SIZE, BATCH_WINDOW_SECONDS, TIMEOUT_SECONDS
from tagheir_simulator import events
from tagheir_simulator.account import VirtualClock
from tagheir_simulator.function import SETTINGS, Context, Session, sqs_batch
from tests.support.drivers import Simulation

LAUNCHES, SECONDS = 5000, 300
# After a launch: when EC2 shows the volume, and when `running` is announced.
VOLUME_SHOWS, RUNNING = 3, 15
# Lambda's CPU at 512 MB, for each message in a batch: assumed, and generous.
CPU_SECONDS_PER_MESSAGE = 0.005


def run() -> Iterator[Figure]:
    waits, meter, untagged = _Burst("{}", LAUNCHES).run()
    yield Figure("seconds from first event to all three tagged: median", statistics.median(waits))
    yield Figure("the same, 95th percentile", statistics.quantiles(waits, n=20)[-1], 60)
    yield Figure("the same, slowest", max(waits))
    yield Figure("untagged", untagged, 0)
    yield Figure("EC2 calls", meter.calls)
    yield Figure("of which CreateTags", len(meter.times["CreateTags"]))
    yield Figure("deepest draw on a bucket, %", 100 * meter.deepest_draw(refill_share=0.5), 50)
    waits, meter, untagged = _Burst("defaults: {Id: '${resource.id}'}", 500).run()
    yield Figure("500 launches, a write for each resource: slowest, s", max(waits))
    yield Figure("the same, untagged", untagged, 0)
    yield Figure("the same, deepest draw on a bucket, %", 100 * meter.deepest_draw(0.5), 50)


class _Burst:
    def __init__(self, policy: str, launches: int) -> None:
        self._simulation = simulation = Simulation(policy)
        self._meter = Meter(simulation.account)
        self._queue: list[tuple[float, int, Any]] = []
        self._serial = itertools.count()
        self._tagged_at: dict[str, float] = {}
        self._launched_at: dict[str, float] = {}
        self._shows_at: dict[str, float] = {}
        chance, start = random.Random(1), simulation.clock.now()
        for instance in simulation.fleet(launches, templates=True):
            at = self._launched_at[instance] = start + chance.uniform(0, SECONDS)
            self._shows_at[simulation.family(instance)[1]] = at + VOLUME_SHOWS
            self._send(at, events.run_instances(instance))
            self._send(at, events.state_change(instance, "pending"))
            self._send(at + RUNNING, events.state_change(instance, "running"))

    def run(self) -> tuple[list[float], Meter, int]:
        clocks = [VirtualClock(self._simulation.clock.now()) for _ in range(DEFAULT_CONCURRENCY)]
        workers = [Aws(Session(partial(self._call, clock)), clock) for clock in clocks]
        with Path(os.devnull).open("w") as log, contextlib.redirect_stdout(log):
            while self._queue:
                clock = min(clocks, key=VirtualClock.now)
                poller = clocks.index(clock)
                batch = self._gather(clock, poller)
                clock.sleep(CPU_SECONDS_PER_MESSAGE * len(batch))
                context = Context(clock, TIMEOUT_SECONDS)
                if handle(sqs_batch(batch), context, workers[poller], SETTINGS)[
                    "batchItemFailures"
                ]:
                    raise RuntimeError("a message failed")
        family, tagged = self._simulation.family, self._tagged_at
        waits = [
            max(tagged.get(n, at) for n in family(i)) - at for i, at in self._launched_at.items()
        ]
        return waits, self._meter, len(self._simulation.account.resources) - len(tagged)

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

    def _call(
        self, clock: VirtualClock, client: str, operation: str, request: dict[str, Any]
    ) -> Any:
        if operation == "SendMessage":
            self._send(clock.now() + request["DelaySeconds"], json.loads(request["MessageBody"]))
            return {}
        asked_at = clock.now()
        reply = self._meter.call(clock, client, operation, request)
        if operation == "DescribeVolumes":
            reply["Volumes"] = [
                v for v in reply["Volumes"] if self._shows_at[v["VolumeId"]] <= asked_at
            ]
        for name in request["Resources"] if operation == "CreateTags" else ():
            self._tagged_at.setdefault(name, clock.now())
        return reply

    def _send(self, at: float, message: Any) -> None:
        heapq.heappush(self._queue, (at, next(self._serial), message))
