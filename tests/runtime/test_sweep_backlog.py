"""A sweep loses nothing when a page puts off more than its message has room for."""

from tagheir.aws import walk
from tagheir.aws.resources import base
from tagheir.function.sweep import message as messages
from tests.support.drivers import SWEEP

EACH_ITS_OWN = "version: 2\nresources: [%s]\nrules: [{tags: {Id: '${resource.id}'}}]"


def test_addresses_come_in_pages_although_their_call_has_none(simulation, monkeypatch):
    monkeypatch.setattr(base, "PAGE_SIZE", 30)
    monkeypatch.setattr(messages, "_MAX_BACKLOG_BYTES", 2000)
    monkeypatch.setattr(messages, "_PAGE_BYTES", 1500)
    monkeypatch.setattr(messages, "_MAX_MESSAGE_BYTES", 3000)
    simulation.set_policy(EACH_ITS_OWN % "elastic-ip, image")
    addresses = [simulation.account.create_address() for _ in range(600)]
    (summary,) = simulation.drain(SWEEP).logged("sweep")
    assert (summary["seen"], summary["unwritten"]) == (600, 0)
    assert [simulation.tags(address).get("Id") for address in addresses] == addresses


def test_a_backlog_past_its_share_of_the_message_is_kept_if_the_message_has_room(
    simulation, monkeypatch
):
    monkeypatch.setattr(messages, "_MAX_BACKLOG_BYTES", 2000)
    monkeypatch.setattr(messages, "_PAGE_BYTES", 1500)
    simulation.set_policy(EACH_ITS_OWN % "instance, volume, network-interface")
    monkeypatch.setattr(walk, "PAGE_RESOURCES", 300)
    simulation.fleet(200)
    (summary,) = simulation.drain(SWEEP).logged("sweep")
    assert (summary["tagged"], summary["unwritten"]) == (600, 0)


def test_what_no_message_can_carry_is_counted_and_left_for_the_next_sweep(simulation, monkeypatch):
    monkeypatch.setattr(messages, "_MAX_MESSAGE_BYTES", 3000)
    simulation.set_policy(EACH_ITS_OWN % "instance, volume, network-interface")
    monkeypatch.setattr(walk, "PAGE_RESOURCES", 300)
    simulation.fleet(200)
    run = simulation.drain(SWEEP)
    (summary,) = run.logged("sweep")
    assert summary["unwritten"] == 600 - summary["tagged"] > 0
    assert run.metric("SweepLeftUndone") > 0
