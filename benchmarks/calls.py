"""EC2 and Auto Scaling calls for the same work, beside Cloud Custodian."""

from collections.abc import Iterator
from typing import Any

from benchmarks import tools
from benchmarks.figure import Figure
from benchmarks.moto_server import MotoServer, serving
from tagheir_simulator import events
from tagheir_simulator.function import sqs_batch
from tests.support.drivers import SWEEP

GROUPS_ONLY = "{backfill: true, inherit: {from: [parent, asg]}}"


def run() -> Iterator[Figure]:
    with serving() as account:
        for size, target in ((500, 30), (100, 18)):
            account.build(size)
            yield from _custodian(account, f"backfill of {size}", None)
            yield from _tagheir(account, f"backfill of {size}", GROUPS_ONLY, [SWEEP], target)
        launches = [events.run_instances(family[0]) for family in account.families]
        yield from _custodian(account, "100 launch events", launches)
        yield from _tagheir(account, "100 launch events", GROUPS_ONLY, launches, 18)
        yield from _tagheir(account, "100 launch events, default policy", "{}", launches, 30)
        account.build(300, groups=100)
        work = "backfill of 300 in 100 groups"
        yield from _custodian(account, work, None)
        yield from _tagheir(account, work, GROUPS_ONLY, [SWEEP], 130)


def _custodian(account: MotoServer, work: str, launches: list[Any] | None) -> Iterator[Figure]:
    account.strip()
    tools.custodian(account, launches)
    yield Figure(f"{work}: Cloud Custodian, calls", account.calls.total())
    yield Figure(f"{work}: Cloud Custodian, wrongly tagged", account.wrongly_tagged(), 0)


def _tagheir(
    account: MotoServer, work: str, policy: str, messages: list[Any], target: int
) -> Iterator[Figure]:
    account.strip()
    account.set_policy(policy)
    _until_done(account, messages)
    yield Figure(f"{work}: tagheir, calls", account.calls.total(), target)
    yield Figure(f"{work}: tagheir, wrongly tagged", account.wrongly_tagged(), 0)
    _until_done(account, messages)
    writes = account.calls["CreateTags"] + account.calls["DeleteTags"]
    yield Figure(f"{work}: tagheir, writes when repeated", writes, 0)


def _until_done(account: MotoServer, messages: list[Any]) -> None:
    while messages:
        tools.tagheir(account, sqs_batch(messages))
        messages = account.take_queued()
