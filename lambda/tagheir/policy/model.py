"""A valid policy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property

from tagheir.model import Owner, Tags, kinds, owner_types
from tagheir.policy.template import Template
from tagheir.policy.variables import variable_for


class Mode(StrEnum):
    APPLY = "apply"
    DRY_RUN = "dry-run"
    OFF = "off"


def matches_any(text: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)


@dataclass(frozen=True)
class Rule:
    """Sets tags on, or skips, the resources that it matches."""

    number: int
    # Variable name to globs: `tags: {Team: a*}` is held as {"tag:Team": ("a*",)}.
    match: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    tags: Mapping[str, Template] = field(default_factory=dict)
    skip: bool = False


@dataclass(frozen=True)
class Policy:
    """The user's choices. docs/policy.md describes each field."""

    mode: Mode = Mode.APPLY
    resources: tuple[str, ...] = (kinds.INSTANCE, kinds.VOLUME, kinds.INTERFACE)
    inherit_from: tuple[str, ...] = owner_types.DEFAULT_SOURCES
    include: tuple[str, ...] = ("*",)
    exclude: tuple[str, ...] = ()
    unpropagated: bool = False
    defaults: Mapping[str, Template] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    enforce: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    prune: bool = False
    backfill: bool = False
    max_rewrites: int = 500
    contested: bool = False
    track: bool = True

    @property
    def templates(self) -> list[tuple[str, Template]]:
        """Every key and value that the policy itself sets."""
        return [*self.defaults.items(), *(tag for rule in self.rules for tag in rule.tags.items())]

    @cached_property
    def variables(self) -> frozenset[str]:
        in_matches = {name for rule in self.rules for name in rule.match}
        return frozenset(in_matches.union(*(value.variables for _, value in self.templates)))

    @cached_property
    def owners_to_read(self) -> tuple[str, ...]:
        """The owners that offer tags, and those that only a rule or a template asks about."""
        needed = {*self.inherit_from, *(variable_for(v)[0].needs_owner for v in self.variables)}
        in_use = [name for name in owner_types.EVERY_SOURCE if name in needed]
        return tuple(name for name in in_use if name != owner_types.PARENT)

    @cached_property
    def skips_by_owners_tags(self) -> bool:
        """Whether an edit of an owner's tags or labels could make a rule skip a resource."""
        conditions = (name for rule in self.rules if rule.skip for name in rule.match)
        return any(variable_for(name)[0].keyed for name in conditions)

    def tags_offered_by(self, owner: Owner) -> Tags:
        return {**owner.unpropagated, **owner.tags} if self.unpropagated else owner.tags
