import json

import click
import pytest

from tagheir.policy.schema import SCHEMA
from tests.support.moto_account import PARAMETER, client
from tests.support.offline import ROOT


def stored():
    return client("ssm").get_parameter(Name=PARAMETER)["Parameter"]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.name)
def test_every_example_is_valid_and_can_be_pushed(cli, path):
    assert cli.json("policy", "validate", str(path)) == {
        "version": 1,
        "valid": True,
        "error": None,
        "warnings": [],
    }


def test_validate_names_the_file_the_line_and_the_field(cli):
    path = cli.file("mode: apply\nprun: true")
    assert (
        f"{path}: line 2, prun: unknown field" in cli("policy", "validate", path, expect=1).stderr
    )
    assert cli.json("policy", "validate", path, expect=1)["error"]["line"] == 2
    assert "cannot read the file" in cli("policy", "validate", path + "x", expect=1).stderr
    assert "64 KB" in cli("policy", "validate", cli.file("#" * 10**6), expect=1).stderr


def test_validate_warns_of_a_tag_that_aws_would_always_refuse(cli):
    result = cli("policy", "validate", cli.file(f"defaults: {{a: {'x' * 257}}}"))
    assert "will always be skipped" in result.stderr


def test_validate_warns_of_an_empty_value_and_of_a_variable_without_braces(cli):
    warnings = cli("policy", "validate", cli.file("defaults:\n  a:\n  b: $instance.id")).stderr
    assert "'a' has an empty value" in warnings
    assert "Did you mean ${instance.id}?" in warnings


def test_schema_is_the_one_that_validates(cli):
    assert json.loads(cli("policy", "schema").stdout) == SCHEMA


def test_push_shows_the_difference_asks_and_stores_clean_text(moto, cli):
    path = cli.file("version: 1\r\nprune: true\r\n", "utf-16")
    assert "+prune: true" in cli("policy", "push", path, expect=2).stdout
    cli("policy", "push", path, answer="n\n", expect=1)
    assert stored()["Version"] == 1
    assert "is now version 2" in cli("policy", "push", path, answer="y\n").stdout
    assert stored()["Value"] == cli("policy", "show").stdout == "version: 1\nprune: true\n"
    assert cli.json("policy", "push", path)["changed"] is False


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mode: x", "not allowed"),
        ("# {{ x }}", "SSM refuses"),
        ("#" * 4097, "--advanced"),
        ("", "empty"),
    ],
    ids=["invalid", "braces", "large", "empty"],
)
def test_push_refuses_before_any_call(moto, cli, text, cause):
    assert cause in cli("policy", "push", "--yes", cli.file(text), expect=1).stderr
    assert moto.strict.calls == []


def test_push_creates_the_parameter_and_can_use_the_advanced_tier(moto, cli):
    client("ssm").delete_parameter(Name=PARAMETER)
    assert "tagheir policy push" in cli("policy", "show", expect=1).stderr
    cli("policy", "push", "--yes", "--advanced", cli.file("#" * 5000))
    assert len(stored()["Value"]) == 5000


def test_push_does_not_overwrite_what_it_did_not_show(moto, cli, monkeypatch):
    monkeypatch.setattr(click, "confirm", lambda *_, **__: moto.set_policy("mode: off"))
    assert "meanwhile" in cli("policy", "push", cli.file("prune: true"), answer="", expect=1).stderr
    assert stored()["Value"] == "mode: off"


def test_history_says_which_version_serves_and_show_gives_any(moto, cli):
    moto.set_policy("prune: true")
    moto.set_policy("prune: perhaps")
    assert cli.json("policy", "history")["serving"] == 2
    newest, serving, _ = cli("policy", "history").stdout.splitlines()
    assert "invalid: line 1" in newest
    assert serving.endswith("in use")
    assert "invalid" in cli("policy", "show").stderr
    assert cli.json("policy", "show", "--version", "2")["text"] == "prune: true"
    assert "no version 9" in cli("policy", "show", "--version", "9", expect=1).stderr
