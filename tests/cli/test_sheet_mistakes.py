"""A default must not hide why a table gave nothing. These run on the demo's files."""

from pathlib import Path

import pytest

FROM = ("--from", "tagheir-demo/account.jsonl", "--policy", "tagheir-demo/policy.yaml")
BILL = "tagheir-demo/bill.csv"


@pytest.fixture(autouse=True)
def _sandbox(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("demo")


def edit(name, old, new):
    path = Path("tagheir-demo", name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_misspelt_key_to_look_up_by(cli):
    edit("policy.yaml", "${tag:Team}", "${tag:Taem}")
    assert "'Taem'. Did you mean 'Team'?" in cli("policy", "validate", FROM[-1]).stderr
    explained = cli("explain", "vol-00000000000000002", *FROM).stdout
    assert "rule 1 gives nothing: there is nothing to look for in the table finance" in explained
    explained = cli("explain", "vol-000000000000000be", *FROM).stdout
    assert "will lack Team, CostCenter" in explained and "with Taem" not in explained
    assert "${tag:Taem} has no value" in cli("report", *FROM).stdout


def test_a_variable_without_its_braces(cli):
    edit("policy.yaml", "${table:finance.Cost centre}", "$table:finance.Cost centre")
    assert "Did you mean ${table:...}?" in cli("policy", "validate", FROM[-1]).stderr


def test_an_empty_cell_is_the_thing_to_fix(cli):
    edit("cost-centres.csv", "search,1200", "search,")
    assert "has an empty 'Cost centre' for 'search'" in cli("report", *FROM).stdout
    assert "Fill in Cost centre for search in the table finance" in cli("cost", BILL, *FROM).stdout


def test_nobody_is_sent_to_set_a_key_that_follows_from_another(cli):
    advice = cli("cost", BILL, *FROM).stdout
    assert "group batch with Team" in advice
    assert "with Team, CostCenter" not in advice


@pytest.mark.parametrize(("key", "remedy"), [("team", "It has Team"), ("A,B", "one key at a time")])
def test_a_mistyped_key_is_pointed_out(cli, key, remedy):
    assert remedy in cli("cost", BILL, "--key", key).stderr
