"""Turns text into a Policy, with the checks that a schema cannot express."""

from functools import lru_cache
from typing import Any

from tagheir.model import kinds
from tagheir.policy.document import Document, Path, load_document
from tagheir.policy.errors import PolicyError, suggest
from tagheir.policy.model import Mode, Policy, Rule, matches_any
from tagheir.policy.template import Template, parse_template
from tagheir.policy.text import check_size, tidy
from tagheir.policy.validation import validated
from tagheir.policy.variables import BY_MATCH_FIELD, VARIABLES
from tagheir.tags.marker import is_marker
from tagheir.tags.protected import is_protected


@lru_cache(maxsize=8)
def parse_policy(text: str) -> Policy:
    check_size(len(text))
    document = load_document(tidy(text))
    fields = validated(document)
    fields.pop("version", None)
    return _Reader(document, fields.get("enforce", [])).policy(fields)


class _Reader:
    def __init__(self, document: Document, enforced: list[str]) -> None:
        self._error = document.error
        self._enforced = enforced

    def policy(self, fields: dict[str, Any]) -> Policy:
        for name in ("enforce", "required"):
            self._check_plain_keys((name,), fields.get(name, []))
        fields["defaults"] = self._tags(("defaults",), fields.get("defaults", {}))
        fields["rules"] = tuple(self._rule(*rule) for rule in enumerate(fields.get("rules", [])))
        fields["mode"] = Mode(fields.get("mode", Mode.APPLY))
        for name, value in fields.pop("inherit", {}).items():
            fields["inherit_from" if name == "from" else name] = value
        for name, value in fields.items():
            if isinstance(value, list):
                fields[name] = tuple(dict.fromkeys(value))
        return Policy(**fields)

    def _check_plain_keys(self, path: Path, keys: list[str]) -> None:
        for index, key in enumerate(keys):
            # Legal in a key, but far likelier to be a mistake that would silently match nothing.
            if "*" in key:
                cause = "this takes exact keys, without globs. List each one."
                raise self._error((*path, index), cause)

    def _rule(self, index: int, fields: dict[str, Any]) -> Rule:
        path: Path = ("rules", index)
        tags, skip = self._tags((*path, "tags"), fields.get("tags", {})), fields.get("skip", False)
        if bool(tags) == skip:
            raise self._error(path, "a rule needs either 'tags' or 'skip: true', and not both.")
        return Rule(index + 1, self._match((*path, "match"), fields.get("match", {})), tags, skip)

    def _match(self, path: Path, fields: dict[str, Any]) -> dict[str, tuple[str, ...]]:
        conditions = {}
        for field, value in fields.items():
            name = BY_MATCH_FIELD[field]
            if VARIABLES[name].keyed:
                for key, globs in value.items():
                    self._check_not_enforced((*path, field, key), f"{name}:{key}")
                    conditions[f"{name}:{key}"] = tuple(globs)
            else:
                conditions[name] = tuple(value)
        for glob in fields.get("resource", []):
            if not any(matches_any(kind, [glob]) for kind in kinds.KINDS):
                cause = f"{glob!r} matches no kind of resource. {suggest(glob, kinds.in_order())}"
                raise self._error((*path, "resource"), cause)
        return conditions

    def _tags(self, path: Path, tags: dict[str, str]) -> dict[str, Template]:
        return {key: self._tag((*path, key), key, value) for key, value in tags.items()}

    def _tag(self, path: Path, key: str, value: str) -> Template:
        if is_protected(key) or is_marker(key):
            raise self._error(
                path,
                "this key is protected: AWS, a Kubernetes controller or tagheir acts on it. "
                f"Use a key of your own; its value may read this one as ${{tag:{key}}}.",
            )
        if not key.strip() or "${" in key:
            raise self._error(path, "a key must be plain, non-empty text. Only values may vary.")
        try:
            template = parse_template(value)
        except PolicyError as error:
            raise self._error(path, error.cause) from error
        for variable in template.variables:
            self._check_not_enforced(path, variable)
        return template

    def _check_not_enforced(self, path: Path, variable: str) -> None:
        family, _, key = variable.partition(":")
        if family == "tag" and key in self._enforced:
            raise self._error(
                path,
                f"this reads the tag {key!r}, which is in 'enforce': enforcing would destroy "
                "its own input. Read another key, or take this one out of 'enforce'.",
            )
