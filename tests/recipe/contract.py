"""What every row of the table of kinds must do. A subclass gives the fixture `example`."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from tagheir.model import Ref
from tagheir.model.kinds import KINDS
from tagheir_simulator.account import ACCOUNT_ID, REGION
from tests.support.bills import Charge, write_bill
from tests.support.iam import verdicts
from tests.support.stacks import synthesized

_ELSEWHERE = "210987654321"


class Example(NamedTuple):
    """One untagged resource. Its names are spelt out, so that they do not come from the row."""

    kind: str
    id: str
    arn: str
    billed_as: str
    # The IAM action that tags it.
    action: str


@cache
def _stack_for_every_kind():
    return synthesized(resources=",".join(KINDS))


class KindContract:
    @pytest.fixture
    def policy(self, cli, example):
        return cli.file(
            f"version: 2\nbackfill: true\nresources: [{example.kind}]\n"
            "defaults: {Team: web}\nrequired: [Team]"
        )

    def test_its_id_and_its_arn_name_the_same_thing(self, example):
        ref = Ref(example.kind, example.id)
        assert (Ref.parse(example.id), Ref.parse(example.arn)) == (ref, ref)
        assert ref.arn("aws", REGION, ACCOUNT_ID) == example.arn
        assert Ref.parse(example.arn.replace(KINDS[example.kind].service, "sqs", 1)) is None

    def test_the_role_may_tag_it_but_not_with_a_protected_key_or_in_another_region(self, example):
        requests = [
            (example.action, example.arn, {"aws:TagKeys": ["Team"]}),
            (example.action, example.arn, {"aws:TagKeys": ["karpenter.sh/nodepool"]}),
            (example.action, example.arn.replace(REGION, "us-east-2"), {"aws:TagKeys": ["Team"]}),
        ]
        assert verdicts(_stack_for_every_kind(), requests) == [
            "Allowed",
            "ExplicitlyDenied",
            "ImplicitlyDenied",
        ]

    def test_an_export_gives_the_same_plan(self, cli, example, policy, in_memory, tmp_path):
        in_memory.set_policy(Path(policy).read_text())
        cli("export", file := str(tmp_path / "export"))
        live, exported = (cli.json("plan", example.arn, *more) for more in ((), ("--from", file)))
        assert [r["id"] for r in live["resources"]] == [example.id]
        assert exported["resources"] == live["resources"]

    @pytest.mark.parametrize("by_journal", [True, False])
    def test_undo_takes_back_what_apply_wrote(
        self, cli, example, policy, in_memory, tmp_path, by_journal
    ):
        journal = ["--journal", str(tmp_path / "journal")]
        cli("apply", "--yes", "--policy", policy, *journal)
        assert in_memory.tags(example.id) == {"Team": "web"}
        cli("undo", "--yes", *(journal if by_journal else ["--policy", policy]))
        assert in_memory.strict.tags_of(example.id) == {}

    def test_report_counts_it(self, cli, example, policy):
        assert example.kind in cli("report", "--policy", policy).stdout

    def test_cost_finds_it_on_a_bill(self, cli, example, policy, tmp_path):
        elsewhere = example.billed_as.replace(ACCOUNT_ID, _ELSEWHERE)
        charges = [Charge(example.billed_as, "7"), Charge(elsewhere, "3", account=_ELSEWHERE)]
        write_bill(bill := tmp_path / "bill.csv", charges)
        lines = cli("cost", str(bill), "--plan", "--policy", policy, "--output", "csv").stdout
        (row,) = (r for r in csv.DictReader(lines.splitlines()) if r["status"] == "recoverable")
        assert (row["id"], row["kind"], row["recoverable"]) == (example.id, example.kind, "7.00")
