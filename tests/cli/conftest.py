import json
import sys

import click.testing
import pytest

from tests.support.command import run_command, talking_to
from tests.support.deployed import Deployed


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
        result = run_command(*arguments, answer=answer)
        assert result.exit_code == expect, result.output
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
def deployed(moto):
    return Deployed(moto)


@pytest.fixture
def web(moto):
    return moto.launch(moto.group("web", {"Team": "web", "Env": "prod"}), bare=True)


@pytest.fixture
def in_memory(simulation):
    with talking_to(simulation.strict, simulation.clock):
        yield simulation
