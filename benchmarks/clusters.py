"""Kubernetes clusters that are large, or that do not answer."""

import random
import statistics
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.figure import Figure
from benchmarks.service import Service, first_writes
from tagheir_simulator import events
from tagheir_simulator.function import SETTINGS
from tests.support.drivers import SWEEP, Simulation
from tests.support.slow_clusters import node_in, slow_clusters, volume_for

SILENT = tuple(f"cluster-{number}" for number in range(10))


def run() -> Iterator[Figure]:
    with slow_clusters({}, SILENT):
        yield from _launches()
        yield from _sweep()
    yield from _claims()


def _launches() -> Iterator[Figure]:
    simulation, chance = Simulation(), random.Random(1)
    service = Service(simulation, replace(SETTINGS, clusters=SILENT))
    launches = {instance: chance.uniform(0, 900) for instance in simulation.fleet(500)}
    nodes = {
        node_in(simulation.account, SILENT[n % 10]): chance.uniform(0, 900) for n in range(500)
    }
    for instance, after in (launches | nodes).items():
        service.send(events.run_instances(instance), after)
    tagged = first_writes(service)
    service.run()
    waits = [tagged[name] - service.start - after for name, after in launches.items()]
    title = "ten silent clusters, 500 of their nodes and 500 other launches"
    yield Figure(f"{title}: the others' slowest, s", max(waits), 60)
    yield Figure("  their median, s", statistics.median(waits))
    yield Figure("  nodes without what is known", len(nodes.keys() - tagged.keys()), 0)


def _sweep() -> Iterator[Figure]:
    for title, clusters, limit in (
        ("a first sweep of 13,500 instances, with ten silent clusters", SILENT, 8),
        ("the same, with no cluster access", (), None),
    ):
        simulation = Simulation()
        for number in range(4500):
            simulation.fleet(2, groups=2)
            node_in(simulation.account, SILENT[number % 10])
        service = Service(simulation, replace(SETTINGS, clusters=clusters))
        service.send(SWEEP)
        yield Figure(f"{title}: minutes", service.run().minutes, limit)
        yield Figure("  untagged", 40_500 - service.whole_sweeps[0]["tagged"], 0)


def _claims() -> Iterator[Figure]:
    simulation = Simulation("defaults: {App: '${pvc.label:app}'}\nmax_rewrites: 20000")
    claims = {f"team-{n % 200}/data-{n}": {"app": f"app-{n % 20}"} for n in range(11_000)}
    volumes = [volume_for(simulation.account, name) for name in claims]
    for _ in ("tagging", "rewriting"):
        for labels in claims.values():
            labels["app"] += "+"
        service = Service(simulation, replace(SETTINGS, clusters=("prod",)))
        service.send(SWEEP)
        with slow_clusters(claims) as asked:
            service.run()
    old = sum(not simulation.tags(volume)["App"].endswith("++") for volume in volumes)
    yield Figure("a sweep rewrites the volumes of 11,000 claims: requests", len(asked), 100)
    yield Figure("  longest invocation, s", service.longest_invocation, 120)
    yield Figure("  not rewritten", old, 0)
