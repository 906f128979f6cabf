"""Run by test_recipe.py, against a copy of the code that has an opt-in kind of RDS."""

import itertools
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tagheir_simulator.account import ACCOUNT_ID, REGION
from tagheir_simulator.function import SETTINGS
from tagheir_simulator.replies import tag_list
from tests.recipe.contract import Example, KindContract
from tests.support.drivers import SWEEP
from tests.support.stacks import synthesized

LISTED = "version: 2\nbackfill: true\nprune: true\nresources: [database, volume]\n"


class Rds:
    def __init__(self, simulation):
        self.items, self.tags, self._serial = {}, {}, itertools.count(1)
        strict = simulation.strict
        self._others, tags_of = strict.backend, strict.tags_of
        strict.backend = self._answer
        strict.tags_of = lambda name: self.tags.get(name, tags_of(name))

    def create(self, name, tags=(), source=None):
        arn, serial = f"arn:aws:rds:{REGION}:{ACCOUNT_ID}:db:{name}", next(self._serial)
        self.tags[arn] = dict(tags)
        self.items[arn] = {
            "DBInstanceArn": arn,
            "DbiResourceId": f"db-{serial}",
            "InstanceCreateTime": datetime.fromtimestamp(serial, UTC),
            "ReadReplicaSourceDBInstanceIdentifier": source,
        }
        return arn

    def _answer(self, client, operation, request):
        if client != "rds":
            return self._others(client, operation, request)
        if operation == "DescribeDBInstances":
            items = (item | {"TagList": tag_list(self.tags[a])} for a, item in self.items.items())
            return {"DBInstances": list(items)}
        tags = self.tags[request["ResourceName"]]
        tags |= {tag["Key"]: tag["Value"] for tag in request.get("Tags", ())}
        for key in request.get("TagKeys", ()):
            del tags[key]
        return {}


@pytest.fixture
def rds(in_memory):
    in_memory.cold_start(replace(SETTINGS, resources=("database", "volume")))
    return Rds(in_memory)


class TestDatabase(KindContract):
    @pytest.fixture
    def example(self, rds):
        arn = rds.create("orders")
        return Example("database", arn, arn, arn, "rds:AddTagsToResource")


def test_a_replica_follows_its_source_but_not_a_later_one_of_that_name(simulation, rds):
    source = rds.create("orders", {"Team": "shop"})
    replica = rds.create("reader", source="orders")
    simulation.set_policy(LISTED)
    simulation.drain(SWEEP)
    rds.tags[source]["Team"] = "renamed"
    simulation.drain(SWEEP)
    assert simulation.tags(replica) == {"Team": "renamed"}
    rds.create("orders", {"Team": "stranger"})
    simulation.drain(SWEEP)
    assert simulation.tags(replica) == {"Team": "renamed"}


def test_a_journal_leaves_a_later_database_of_the_same_name_alone(cli, rds, tmp_path):
    arn, journal = rds.create("orders"), str(tmp_path / "journal")
    cli("apply", "--yes", "--policy", cli.file(LISTED + "defaults: {A: a}"), "--journal", journal)
    rds.create("orders", restored := dict(rds.tags[arn]))
    cli("undo", "--yes", "--journal", journal)
    assert rds.tags[arn] == restored != {}


def test_having_no_parent_is_no_gap(simulation, rds):
    arn = rds.create("orders")
    for rest in ("defaults: {Team: web}", ""):
        simulation.set_policy(LISTED + rest)
        simulation.drain(SWEEP)
        assert simulation.tags(arn) == ({"Team": "web"} if rest else {})


def test_its_throttle_stops_no_write_to_ec2(simulation, rds):
    arn, volume = rds.create("orders"), simulation.account.create_volume()
    simulation.strict.fail("AddTagsToResource", "Throttling")
    simulation.set_policy(LISTED + "defaults: {Team: web}")
    simulation.run(SWEEP)
    assert (simulation.tags(volume), simulation.tags(arn)) == ({"Team": "web"}, {})


def test_nobody_who_has_not_asked_for_it_needs_a_right_to_it(cli, in_memory, tmp_path):
    arn = Rds(in_memory).create("orders")
    in_memory.account.create_volume()
    in_memory.set_policy("version: 2\ndefaults: {Team: web}\nrequired: [Team]")
    in_memory.drain(SWEEP)
    for command in (["export", str(tmp_path / "export")], ["report"], ["undo", "--yes"]):
        cli(*command)
    assert (in_memory.strict.count("rds"), in_memory.tags(arn)) == ({}, {})
    assert "rds" not in json.dumps(synthesized().role_policy)
