import json
import sys

import click.testing
import pytest

from tagheir.aws.gateway import Aws
from tagheir_cli import workspace
from tagheir_cli.main import main
from tagheir_simulator.function import Session


class Cli:
    """The command's entry point, run in this process against the strict moto account."""

    def __init__(self, tmp_path, monkeypatch):
        self._folder, self._monkeypatch = tmp_path, monkeypatch

    def __call__(self, *arguments, answer=None, expect=0):
        """With an `answer`, standard input is a terminal."""
        self._monkeypatch.setattr(
            click.testing._NamedTextIOWrapper,
            "isatty",
            lambda stream: answer is not None and stream is sys.stdin,
        )
        result = click.testing.CliRunner().invoke(
            main, arguments, input=answer, catch_exceptions=False
        )
        assert result.exit_code == expect, result.output
        assert "unexpected" not in result.stderr
        return result

    def json(self, *arguments, **options):
        document = json.loads(self(*arguments, "--output", "json", **options).stdout)
        assert document["version"] == 1
        return document

    def file(self, text, encoding="utf-8"):
        path = self._folder / "policy.yaml"
        path.write_bytes(text.encode(encoding))
        return str(path)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    return Cli(tmp_path, monkeypatch)


@pytest.fixture
def web(moto):
    return moto.launch(moto.group("web", {"Team": "web", "Env": "prod"}), bare=True)


@pytest.fixture
def in_memory(simulation, monkeypatch):
    aws = Aws(Session(simulation.strict), simulation.clock)
    monkeypatch.setattr(workspace, "Aws", lambda session: aws)
    return simulation
