"""A first sweep of 10,000 and of 100,000 bare resources."""

import contextlib
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.metered import Meter
from tagheir.aws.gateway import Aws
from tagheir.function.batch import handle
from tagheir_simulator.function import SETTINGS, Context, Session, sqs_batch
from tests.support.drivers import SWEEP, Simulation


def run() -> Iterator[Figure]:
    # A process each, so that the peak of memory is that sweep's.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        small, large = (pool.apply(_sweep, (size,)) for size in (10_000, 100_000))
    limits = {"peak MB, fake account included": 200, "longest invocation, s": 150, "untagged": 0}
    limits["deepest draw on a bucket, %"] = 50
    for size, figures in (("10,000", small), ("100,000", large)):
        yield from (Figure(f"{size}: {name}", v, limits.get(name)) for name, v in figures.items())
    for name in ("CPU time, s", "simulated time, s"):
        yield Figure(f"100,000 against 10,000: {name[:-3]}", large[name] / small[name], 12)


def _sweep(resources: int) -> dict[str, float]:
    simulation = Simulation()
    simulation.fleet(-(-resources // 3), templates=True)
    meter, clock = Meter(simulation.account), simulation.clock
    aws = Aws(Session(partial(meter.call, clock)), clock)
    messages, durations, cpu = [SWEEP], [], time.process_time()
    with Path(os.devnull).open("w") as log, contextlib.redirect_stdout(log):
        while messages:
            started = clock.now()
            handle(sqs_batch(messages), Context(clock), aws, SETTINGS)
            durations.append(clock.now() - started)
            messages = simulation.take_queued()
    cpu = time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "CPU time, s": cpu,
        "simulated time, s": sum(durations),
        "invocations": len(durations),
        "longest invocation, s": max(durations),
        "EC2 calls": meter.calls,
        "deepest draw on a bucket, %": 100 * meter.deepest_draw(refill_share=0.5),
        "peak MB, fake account included": _peak_megabytes(peak),
        "untagged": sum(len(simulation.tags(name)) != 4 for name in simulation.account.resources),
    }


def _peak_megabytes(max_rss: int) -> float:
    if sys.platform == "darwin":
        return max_rss / 2**20
    # On Linux ru_maxrss starts from the parent's peak, and this does not.
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 2**10
