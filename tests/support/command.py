"""The command's entry point, run in this process and held to the invariants."""

from unittest import mock

from click.testing import CliRunner

from tagheir.aws.gateway import Aws
from tagheir_cli.accounts import live
from tagheir_cli.main import main
from tagheir_simulator.function import Session
from tests.support.invariants import bounded_calls, runs_that_add_up


def talking_to(backend, clock):
    """Sends the command's calls to a simulated account."""
    aws = Aws(Session(backend), clock)
    return mock.patch.object(live, "Aws", lambda session: aws)


def run_command(*arguments, answer=None):
    with bounded_calls(), runs_that_add_up() as failed:
        result = CliRunner().invoke(main, arguments, input=answer, catch_exceptions=False)
    assert result.exit_code == 1 or not failed, result.output
    assert "unexpected" not in result.stderr, result.stderr
    return result
