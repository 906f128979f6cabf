"""`policy validate` and `policy schema`, which need no account."""

import json
from collections.abc import Iterator

import click

from tagheir.limits import text_refusal
from tagheir.policy import Policy, PolicyError, check_fits_ssm, parse_policy, read_policy_file
from tagheir.policy.schema import SCHEMA
from tagheir.policy.template import VARIABLES
from tagheir.policy.text import SSM_STANDARD_LIMIT
from tagheir_cli import terminal
from tagheir_cli.errors import Failure
from tagheir_cli.options import Common
from tagheir_cli.terminal import counted, text


def load(file: str) -> tuple[str, Policy]:
    try:
        source = read_policy_file(file)
        return source, parse_policy(source)
    except PolicyError as error:
        raise Failure(f"{file}: {error}") from error


def validate(common: Common, file: str) -> None:
    try:
        source, policy = load(file)
    except Failure as failure:
        if common.output == "json" and isinstance(error := failure.__cause__, PolicyError):
            details = {"line": error.line, "field": error.field or None, "cause": error.cause}
            terminal.show_json({"valid": False, "error": details, "warnings": []})
        raise
    warnings = list(lint(policy))
    try:
        check_fits_ssm(source, SSM_STANDARD_LIMIT)
    except PolicyError as error:
        warnings.append(f"`policy push` would refuse it: {error}")
    terminal.warn(*warnings)
    if common.output == "json":
        terminal.show_json({"valid": True, "error": None, "warnings": warnings})
    else:
        contents = (
            f"{counted(len(policy.rules), 'rule')}, {counted(len(policy.defaults), 'default')}"
        )
        terminal.show(text(f"{file} is valid: mode {policy.mode}, {contents}."))


def lint(policy: Policy) -> Iterator[str]:
    """What is valid, and will not do what its author wants."""
    for key, template in policy.templates:
        if refusal := text_refusal(key, template.literal or ""):
            yield f"the tag {key[:40]!r} will always be skipped: {refusal}."
        if template.literal == "":
            yield f"the tag {key[:40]!r} has an empty value."
        texts = [part for part in template.parts if isinstance(part, str)]
        if bare := [name for name in VARIABLES if any(f"${name}" in part for part in texts)]:
            yield f"the tag {key[:40]!r} holds ${bare[0]} as text. Did you mean ${{{bare[0]}}}?"
    if policy.prune and not policy.track:
        yield "`prune` does nothing with `track: false`."


def schema() -> None:
    click.echo(json.dumps(SCHEMA, indent=2))
