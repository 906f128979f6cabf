"""`tagheir report` on 100 simulated accounts in 4 Regions, side by side and one after another.

boto3's sessions and clients are real. Each call takes 150 ms of real time.
"""

import json
import time
import tracemalloc
from collections.abc import Iterator
from unittest import mock

from click.testing import CliRunner

from benchmarks.figure import Figure
from benchmarks.metered import SECONDS_PER_CALL
from tagheir_cli.accounts import fleet
from tagheir_cli.main import main
from tests.support.drivers import group_tags
from tests.support.organization import SimulatedOrganization

REGIONS = ("eu-west-1", "eu-central-1", "us-east-1", "us-west-2")
INSTANCES = 20


def run() -> Iterator[Figure]:
    organization = _organization(100, SECONDS_PER_CALL)
    together, document = _report(organization)
    yield Figure("100 accounts in 4 Regions, side by side: seconds", together)
    yield Figure("  calls", len(organization.calls))
    yield Figure("  not counted", 400 * 3 * INSTANCES - document["total"]["resources"], 0)
    with mock.patch.object(fleet, "WORKERS", 1):
        in_turn, _ = _report(organization)
    yield Figure("  one after another: seconds", in_turn)
    yield Figure("  percent of that time, side by side", 100 * together / in_turn, 12.5)

    peaks = []
    for accounts in (25, 100):
        organization = _organization(accounts, 0)
        organization.calls = mock.Mock(append=lambda call: None)
        tracemalloc.start()
        _report(organization)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
        yield Figure(f"{accounts} accounts: peak MB that Python allocated", peaks[-1])
    yield Figure("  four times the accounts: times the memory", peaks[1] / peaks[0], 1.5)


def _organization(accounts: int, seconds_per_call: float) -> SimulatedOrganization:
    organization = SimulatedOrganization(REGIONS, seconds_per_call)
    for number in range(1, accounts):
        organization.add(f"{number:012}", f"account-{number}")
    for account in organization.places.values():
        account.policies.append("version: 2\nrequired: [Team]")
        account.groups |= {f"group-{number}": group_tags(number) for number in range(4)}
        for number in range(INSTANCES):
            account.launch(f"group-{number % 4}", bare=True)
    return organization


def _report(organization: SimulatedOrganization) -> tuple[float, dict]:
    start, flags = time.perf_counter(), ["--accounts", "all", "--regions", ",".join(REGIONS)]
    with organization.serving():
        result = CliRunner().invoke(main, ["report", *flags, "--output", "json"])
    return time.perf_counter() - start, json.loads(result.stdout)
