"""Each resource that `apply` shows is written, no longer needs it, or is named with a cause."""

import json
from dataclasses import replace

import pytest

from tagheir.aws import linking
from tagheir_simulator import events
from tagheir_simulator.account import ACCOUNT_ID, REGION
from tests.runtime.test_endings import GATEWAYS
from tests.support.drivers import SWEEP

OTHER = "210987654321"


@pytest.fixture
def heirs(in_memory):
    in_memory.set_policy(GATEWAYS)
    gateway = in_memory.account.resources[in_memory.account.create_nat_gateway({"Team": "old"})]
    in_memory.drain(SWEEP)
    gateway.tags["Team"] = "new"
    return sorted(gateway.children)


def before_the_second_read(simulation, operation, action):
    backend, reads = simulation.strict.backend, []

    def answer(client, name, request):
        reads.extend([name] if name == operation else [])
        if name == operation and len(reads) == 2:
            action()
        return backend(client, name, request)

    simulation.strict.backend = answer


def test_apply_writes_both_heirs_of_a_nat_gateway(cli, in_memory, heirs):
    assert cli.json("apply", "--yes")["written"] == heirs
    assert [in_memory.tags(name) for name in heirs] == [{"Team": "new"}] * 2


def test_what_is_put_off_too_often_is_named_and_fails_the_run(cli, heirs, monkeypatch):
    real = linking._Parents.link
    monkeypatch.setattr(
        linking._Parents, "link", lambda *given: replace(real(*given), parent_remembered=True)
    )
    failed = cli.json("apply", "--yes", expect=1)["failed"]
    assert [each["id"] for each in failed] == heirs
    assert "put off again" in failed[0]["cause"]


def test_one_that_is_deleted_or_tagged_meanwhile_no_longer_needs_it(cli, in_memory):
    account = in_memory.account
    in_memory.set_policy("resources: [snapshot]\ndefaults: {Team: a}")
    gone, tagged, written = (account.create_snapshot(account.create_volume()) for _ in range(3))

    def meanwhile():
        del account.resources[gone]
        account.resources[tagged].tags["Team"] = "theirs"

    before_the_second_read(in_memory, "DescribeSnapshots", meanwhile)
    document = cli.json("apply", "--yes")
    assert (document["written"], document["no_longer_needed"]) == ([written], [gone, tagged])


def test_one_that_gets_only_part_of_what_was_shown_fails_the_run(cli, in_memory):
    in_memory.set_policy("resources: [instance]\ndefaults: {Contact: a}")
    (instance,) = in_memory.fleet(1, groups=1)
    denial = ("DescribeAutoScalingGroups", "AccessDenied")
    before_the_second_read(in_memory, "DescribeInstances", lambda: in_memory.strict.fail(*denial))
    (failure,) = cli.json("apply", "--yes", expect=1)["failed"]
    assert (failure["id"], in_memory.tags(instance)) == (instance, {"Contact": "a"})
    assert "could not be read" in failure["cause"]


@pytest.mark.parametrize(
    "command", ["apply --yes", "undo --yes", "plan", "explain", "report", "logs"]
)
@pytest.mark.parametrize(
    ("arn", "cause"),
    [
        (f"arn:aws:ec2:{REGION}:{OTHER}:instance/", f"belongs to account {OTHER}"),
        (f"arn:aws:ec2:us-east-2:{ACCOUNT_ID}:instance/", "Pass --region us-east-2"),
        (f"arn:aws:ssm:{REGION}:{ACCOUNT_ID}:managed-instance/", "a resource of ssm"),
        (f"arn:aws:ec2:{REGION}:{ACCOUNT_ID}:volume/", "is not a resource's whole id"),
    ],
)
def test_an_arn_of_something_else_never_names_one_of_ours(cli, in_memory, command, arn, cause):
    (instance,) = in_memory.fleet(1)
    assert cause in cli(*command.split(), arn + instance, expect=1).stderr
    assert in_memory.strict.writes == []


@pytest.mark.parametrize("operator", ["@@append", "@@remove"])
def test_import_leaves_out_a_list_that_only_amends_a_parents(cli, tmp_path, operator):
    tags = {"site": {"tag_value": {operator: ["lab"]}}, "env": {"tag_value": {"@@assign": ["a"]}}}
    (file := tmp_path / "tags.json").write_text(json.dumps({"tags": tags}))
    result = cli("policy", "import", str(file), "--output", "json")
    assert json.loads(result.stdout)["policy"]["keys"] == {"site": {}, "env": {"values": ["a"]}}
    assert "its list is partial" in result.stderr
    assert "effective policy" in result.stderr


class TestASheetKeyedByAccount:
    POLICY = """version: 2
prune: true
tables: {t: {file: FILE, by: {Account: '${account}'}}}
rules: [{tags: {Centre: '${table:t.Centre}'}}]
"""

    @pytest.mark.parametrize(
        "cell",
        ["12345678901", "'012345678901", "1.2345678901E+10", "0123-4567-8901", "12345678901.0"],
    )
    def test_matches_an_id_whose_digits_are_all_there(self, cli, in_memory, tmp_path, cell):
        in_memory.account.id = "012345678901"
        in_memory.account.create_volume()
        (tmp_path / "t.csv").write_text(f"Account,Centre\n{cell},7\n")
        (planned,) = cli.json("plan", "--policy", cli.file(self.POLICY.replace("FILE", "t.csv")))[
            "resources"
        ]
        assert [change["new"] for change in planned["changes"]] == ["7"]

    @pytest.mark.parametrize("cell", ["4.44455E+11", "4,44455E+11", "4E+11"])
    def test_is_refused_with_the_cell_if_digits_are_lost(self, cli, tmp_path, cell):
        (tmp_path / "t.csv").write_text(f"Account;Centre\n111122223333;1\n{cell};7\n")
        policy = cli.file(self.POLICY.replace("FILE", "t.csv"))
        error = cli("policy", "validate", policy, expect=1).stderr
        assert f"line 3: '{cell}' under 'Account'" in error
        assert "spreadsheet has rounded" in error

    @pytest.mark.parametrize(("cell", "is_ours"), [("1.23457E+11", True), ("4.44455E+11", False)])
    def test_in_s3_keeps_its_values_where_the_rounded_id_may_be_ours(
        self, simulation, cell, is_ours
    ):
        simulation.set_policy(self.POLICY.replace("FILE", "'s3://finance/t.csv'"))
        objects, volume = simulation.account.objects, simulation.account.create_volume()
        objects["finance", "t.csv"] = f"Account,Centre\n{ACCOUNT_ID},7\n{cell},8".encode()
        simulation.drain(events.create_volume(volume))
        assert simulation.tags(volume) == {"Centre": "7"}
        objects["finance", "t.csv"] = f"Account,Centre\n{cell},7".encode()
        unreadable = simulation.drain(SWEEP).logged("unreadable")
        assert simulation.tags(volume) == ({"Centre": "7"} if is_ours else {})
        assert any(cell in line["cause"] for line in unreadable) is is_ours
