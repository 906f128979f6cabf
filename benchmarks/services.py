"""Tasks, databases and log groups, whose services take one resource a call."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.figure import Figure
from benchmarks.service import Service, first_writes
from tagheir.function.sweep.sweeper import MAX_HOPS
from tagheir.model.kinds import KINDS
from tagheir_simulator import events
from tagheir_simulator.beyond_ec2 import BeyondEc2
from tagheir_simulator.function import SETTINGS
from tests.support.drivers import SWEEP, Simulation

POLICY = (
    "resources: [instance, volume, network-interface, ecs-task, db-cluster, db-instance, log-group]"
)
GRANTED = replace(SETTINGS, resources=tuple(KINDS))


def run() -> Iterator[Figure]:
    simulation = Simulation(POLICY)
    make = BeyondEc2(simulation.account)
    for number in range(10_000):
        make.owner("lambda", f"function:f{number}", {"Team": f"team-{number % 500}"})
        make.log_group(f"/aws/lambda/f{number}")
    yield from _backfill(simulation)
    for number in range(300):
        make.owner("ecs", f"service/main/s{number}", {"Team": f"team-{number}"})
    for number in range(3000):
        make.task(service=f"s{number % 300}", definition=f"d{number % 300}:1")
    for number in range(100):
        make.db_cluster(f"c{number}")
    for number in range(400):
        tags = {"Team": f"team-{number}"} if number < 100 else None
        make.db_instance(f"i{number}", tags, cluster=f"c{number % 100}")
    first, second = _sweep(simulation), _sweep(simulation)
    yield Figure("then 3,000 tasks in 300 services, and 500 databases: calls", first.meter.calls)
    yield Figure("  minutes", first.minutes)
    yield Figure(
        "  untagged", sum("Team" not in r.tags for r in simulation.account.resources.values()), 0
    )
    yield Figure("all of them, with nothing to write: calls", second.meter.calls, 700)
    yield Figure("  minutes", second.minutes)


def _sweep(simulation: Simulation) -> Service:
    service = Service(simulation, GRANTED)
    service.send(SWEEP)
    return service.run()


def _backfill(simulation: Simulation) -> Iterator[Figure]:
    service = Service(simulation, GRANTED)
    launches = {name: 100 + 97 * n for n, name in enumerate(simulation.fleet(100))}
    # They have not been launched yet, so the sweep's listing must not have them.
    simulation.account.made["i"].clear()
    for name, after in launches.items():
        service.send(events.run_instances(name), after)
    tagged = first_writes(service)
    service.send(SWEEP)
    service.run()
    simulation.account.made["i"] += launches
    yield Figure("a backfill of 10,000 functions' log groups: calls", service.meter.calls)
    yield Figure("  hours", service.minutes / 60)
    yield Figure("  invocations", service.meter.counts["SendMessage"] + 1, MAX_HOPS)
    slowest = max(tagged[name] - service.start - after for name, after in launches.items())
    yield Figure("  slowest of 100 launches meanwhile, s", slowest, 60)
