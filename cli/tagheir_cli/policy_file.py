"""Reads a policy file, and finds what is valid in it but probably a mistake."""

from collections.abc import Iterator

from tagheir.model.kinds import TagLimits
from tagheir.policy import Policy, PolicyError, parse_policy, read_policy_file
from tagheir.policy.variables import template_names
from tagheir.tags.limits import text_refusal
from tagheir_cli.errors import Failure


def load(file: str) -> tuple[str, Policy]:
    try:
        source = read_policy_file(file)
        return source, parse_policy(source)
    except PolicyError as error:
        raise Failure(f"{file}: {error}") from error


def lint(policy: Policy) -> Iterator[str]:
    """What is valid, and will not do what its author wants."""
    for key, template in policy.templates:
        if refusal := text_refusal(key, template.literal or "", TagLimits()):
            yield f"the tag {key[:40]!r} will always be skipped: {refusal}."
        if template.literal == "":
            yield f"the tag {key[:40]!r} has an empty value."
        texts = [part for part in template.parts if isinstance(part, str)]
        if bare := [name for name in template_names() if any(f"${name}" in part for part in texts)]:
            yield f"the tag {key[:40]!r} holds ${bare[0]} as text. Did you mean ${{{bare[0]}}}?"
    if policy.prune and not policy.track:
        yield "`prune` does nothing with `track: false`."
