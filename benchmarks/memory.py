"""Peak memory and CPU time, with boto3's clients and its parsing of EC2's XML included."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks import wire
from benchmarks.figure import Figure
from tests.support.drivers import Simulation
from tests.support.offline import ROOT, offline_environment


def run() -> Iterator[Figure]:
    simulation = _new()
    simulation.varied_fleet(3000, groups=500)
    yield from _swept("3,000 instances in 500 groups", simulation, 200)[0]

    simulation = _new()
    for instance in simulation.fleet(600):
        for _ in range(14):
            simulation.account.attach(simulation.account.create_interface(""), instance)
    yield from _swept("600 nodes with 15 interfaces of 50 addresses", simulation, 256, 50)[0]

    seconds = []
    for size in (10_000, 100_000):
        simulation = _new()
        simulation.fleet(-(-size // 3), templates=True)
        if size == 100_000:
            used, output = _measured("plan", simulation, addresses=1)
            yield Figure("plan --output json, 100,000 resources: peak MB", used["mb"], 400)
            yield Figure("  CPU time, s", used["cpu"])
            unlisted = len(simulation.account.resources) - len(json.loads(output)["resources"])
            yield Figure("  resources not listed", unlisted, 0)
            used, _ = _measured("report", simulation, addresses=1)
            yield Figure("report --output json, 100,000 resources: peak MB", used["mb"])
            yield Figure("  CPU time, s", used["cpu"])
        figures, cpu = _swept(f"{size:,} resources in 10 groups", simulation, 200)
        seconds.append(cpu)
        yield from figures
    yield Figure("100,000 against 10,000: CPU time", seconds[1] / seconds[0], 12)


def _new() -> Simulation:
    simulation = Simulation()
    simulation.clock.time = simulation.account.deployed_at = time.time()
    return simulation


def _swept(
    name: str, simulation: Simulation, most_mb: int, addresses: int = 1
) -> tuple[list[Figure], float]:
    used, _ = _measured("sweep", simulation, addresses)
    untagged = sum("Team" not in r.tags for r in simulation.account.resources.values())
    return [
        Figure(f"first sweep of {name}: peak MB", used["mb"], most_mb),
        Figure("  CPU time, s", used["cpu"]),
        Figure("  untagged", untagged, 0),
    ], used["cpu"]


def _measured(work: str, simulation: Simulation, addresses: int) -> tuple[dict[str, float], bytes]:
    with (
        wire.serving(simulation.account, addresses) as endpoint,
        tempfile.TemporaryFile() as output,
    ):
        settings = {"TAGHEIR_QUEUE_URL": endpoint, "TAGHEIR_STATE_TABLE": "state"}
        result = subprocess.run(
            [sys.executable, "-m", "benchmarks.measured", work],
            cwd=ROOT,
            env=offline_environment(endpoint) | settings,
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
        )
        if result.returncode:
            raise RuntimeError(result.stderr[-2000:])
        output.seek(0)
        return json.loads(result.stderr.splitlines()[-1]), output.read() if work == "plan" else b""
