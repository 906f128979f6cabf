"""5,000 launches in five minutes."""

import random
import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks.figure import Figure
from benchmarks.metered import Meter
from benchmarks.service import Service, first_writes
from tagheir_simulator import events
from tests.support.drivers import Simulation

LAUNCHES, SECONDS = 5000, 300
# After a launch: when EC2 shows the volume, and when `running` is announced.
VOLUME_SHOWS, RUNNING = 3, 15


def run() -> Iterator[Figure]:
    waits, meter, untagged = _burst("{}", LAUNCHES)
    yield Figure("seconds from first event to all three tagged: median", statistics.median(waits))
    yield Figure("the same, 95th percentile", statistics.quantiles(waits, n=20)[-1], 60)
    yield Figure("the same, slowest", max(waits))
    yield Figure("untagged", untagged, 0)
    yield Figure("calls", meter.calls)
    yield Figure("of which CreateTags", meter.counts["CreateTags"])
    yield Figure("writes to the state table", meter.counts["PutItem"], 0)
    yield Figure("deepest draw on a bucket, %", 100 * meter.deepest_draw(refill_share=0.5), 50)
    waits, meter, untagged = _burst("defaults: {Id: '${resource.id}'}", 500)
    yield Figure("500 launches, a write for each resource: slowest, s", max(waits))
    yield Figure("the same, untagged", untagged, 0)
    reads = meter.resources_read / _burst("{}", 500)[1].resources_read
    yield Figure("the same, times the reads of launches that share writes", reads, 1.5)
    yield Figure("the same, deepest draw on a bucket, %", 100 * meter.deepest_draw(0.5), 50)


def _burst(policy: str, launches: int) -> tuple[list[float], Meter, int]:
    simulation, chance = Simulation(policy), random.Random(1)
    service, launched_at, shows_at = Service(simulation), {}, {}
    for instance in simulation.fleet(launches, templates=True):
        after = chance.uniform(0, SECONDS)
        launched_at[instance] = service.start + after
        shows_at[simulation.family(instance)[1]] = launched_at[instance] + VOLUME_SHOWS
        service.send(events.run_instances(instance), after)
        service.send(events.state_change(instance, "pending"), after)
        service.send(events.state_change(instance, "running"), after + RUNNING)

    def hide_new_volumes(asked_at: float, _: float, name: str, request: Any, reply: Any) -> None:
        if name == "DescribeVolumes":
            reply["Volumes"] = [v for v in reply["Volumes"] if shows_at[v["VolumeId"]] <= asked_at]

    service.watchers.append(hide_new_volumes)
    tagged = first_writes(service)
    if service.run().failed_messages:
        raise RuntimeError("a message failed")
    waits = [
        max(tagged.get(name, at) for name in simulation.family(instance)) - at
        for instance, at in launched_at.items()
    ]
    return waits, service.meter, len(simulation.account.resources) - len(tagged)
