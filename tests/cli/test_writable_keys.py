"""`writable_keys`: the function plans no other key, and the command says what is left out."""

from dataclasses import replace

import pytest

from tagheir.tags.marker import MARKER_KEY, written_by_us
from tagheir_simulator import events
from tagheir_simulator.function import SETTINGS
from tests.support.drivers import SWEEP

BACKFILL = "version: 2\nbackfill: true\n"


def keys_sent(simulation):
    requests = (c[2] for c in simulation.strict.calls if c[1] in ("CreateTags", "DeleteTags"))
    return {tag["Key"] for request in requests for tag in request["Tags"]}


def restrict(simulation, *keys):
    simulation.cold_start(replace(SETTINGS, writable_keys=keys))
    simulation.strict.calls.clear()


def test_no_other_key_is_sent_not_even_one_that_was_written_before(simulation):
    simulation.set_policy(BACKFILL + "prune: true\nmax_rewrites: 0")
    (instance,) = simulation.fleet(1, groups=1)
    simulation.drain(SWEEP)
    group, before = simulation.account.groups["group-0"], simulation.tags(instance)
    group |= {"Env": "changed", "Admin": "true", "Owner": "ann"}
    del group["App"]
    restrict(simulation, "Owner")
    run = simulation.drain(SWEEP)
    assert keys_sent(simulation) == {"Owner", MARKER_KEY}
    assert simulation.tags(instance) == before | {"Owner": "ann"}
    assert set(written_by_us(simulation.strict.tags_of(instance))) == {*before, "Owner"}
    assert not run.metric("RewriteBrake") and not run.metric("DeniedWrites")
    restrict(simulation, "Owner")
    simulation.drain(SWEEP)
    assert keys_sent(simulation) == set()


def test_a_key_that_is_left_out_still_feeds_one_that_is_not(simulation):
    simulation.set_policy(BACKFILL + "rules: [{tags: {Centre: 'c-${tag:Team}'}}]\nrequired: [Env]")
    (instance,) = simulation.fleet(1, groups=1)
    restrict(simulation, "Centre")
    run = simulation.drain(events.state_change(instance))
    assert [simulation.tags(r) for r in simulation.family(instance)] == [{"Centre": "c-team-0"}] * 3
    assert run.logged("not-granted")[0]["keys"] == ["Env"]


@pytest.mark.parametrize("from_export", [False, True])
def test_the_command_plans_as_the_function_does_and_says_what_is_left_out(
    cli, moto, web, monkeypatch, tmp_path, from_export
):
    moto.set_policy("version: 2\nrequired: [Env]")
    monkeypatch.setenv("TAGHEIR_WRITABLE_KEYS", "Team")
    source = ("--from", str(tmp_path / "export")) if from_export else ()
    if from_export:
        cli("export", source[1])
        monkeypatch.delenv("TAGHEIR_WRITABLE_KEYS")
    plan = cli.json("plan", *source)
    assert {change["key"] for each in plan["resources"] for change in each["changes"]} == {"Team"}
    assert plan["warnings"] == ["the deployment's `writable_keys` leaves out Env on 3 resources."]
    assert "`writable_keys` does not list it" in cli("explain", web[1], *source).stdout
    (fix,) = cli.json("report", *source)["fixes"]
    assert fix["action"].startswith("Add Env to the deployment's `writable_keys`")


def test_apply_writes_only_those_keys_and_following_the_fix_brings_the_rest(
    cli, moto, web, monkeypatch
):
    for keys, tags in (("Team", {"Team": "web"}), ("Team,Env", {"Team": "web", "Env": "prod"})):
        monkeypatch.setenv("TAGHEIR_WRITABLE_KEYS", keys)
        cli("apply", "--yes")
        assert moto.tags(web[1]) == tags
