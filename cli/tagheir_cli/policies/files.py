"""Reads the policy file that a command was given."""

from tagheir.policy import PolicyError
from tagheir.policy.files import PolicyFile, load_policy_file
from tagheir_cli.basics.errors import Failure


def load(file: str) -> PolicyFile:
    try:
        return load_policy_file(file)
    except PolicyError as error:
        raise Failure(f"{file}: {error}") from error
