"""A valid policy."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import cached_property

from tagheir import kinds
from tagheir.policy.template import CLAIM_FAMILIES, Template


class Mode(StrEnum):
    APPLY = "apply"
    DRY_RUN = "dry-run"
    OFF = "off"


def matches_any(text: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)


@dataclass(frozen=True)
class Rule:
    number: int
    # Variable name to globs: `tags: {Team: a*}` is held as {"tag:Team": ("a*",)}.
    match: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    tags: Mapping[str, Template] = field(default_factory=dict)
    skip: bool = False


@dataclass(frozen=True)
class Policy:
    mode: Mode = Mode.APPLY
    resources: tuple[str, ...] = (kinds.INSTANCE, kinds.VOLUME, kinds.INTERFACE)
    inherit_from: tuple[str, ...] = kinds.OWNERS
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
        needed = {*self.inherit_from, *({kinds.LAUNCH_TEMPLATE} & self.variables)}
        families = {name.partition(":")[0] for name in self.variables}
        if families & {*CLAIM_FAMILIES, "node", "nodeclaim"}:
            needed.add(kinds.KARPENTER)
        return tuple(owner for owner in kinds.OWNERS if owner in needed - {kinds.PARENT})
