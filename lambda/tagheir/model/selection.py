"""Which resources to plan, and where their lineages come from."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from tagheir.model import kinds
from tagheir.model.lineage import Lineage
from tagheir.model.owner_types import OWNER_TYPES
from tagheir.model.ref import Ref
from tagheir.model.resource import Resource

# For a kind, the ECS clusters or backup vaults that its listing may not look inside, each with
# AWS's error. A function that is given one of these fills it in and goes on. Without, it raises.
Denied = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Scope:
    """All that inherits from these owners. `owner` is a type of owner, or a kind with ids."""

    owner: str
    names: tuple[str, ...]

    @cached_property
    def name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    @property
    def is_of_resources(self) -> bool:
        # A function is a kind too, but a scope of functions is about the log groups that they own.
        return self.owner not in OWNER_TYPES

    def member_of(self, lineage: Lineage) -> Lineage | None:
        """The topmost resource of the lineage that puts it in this scope, if any does."""
        chain = list(lineage.upwards())
        if self.is_of_resources:
            return next((up for up in chain[::-1] if self._names(up.resource)), None)
        owner_type = OWNER_TYPES[self.owner]
        names = [name for name in owner_type.names_in(lineage) if name in self.name_set]
        return next((up for up in chain[::-1] if owner_type.name_for(up.resource) in names), None)

    def _names(self, resource: Resource) -> bool:
        children = resource.children if kinds.KINDS[resource.kind].inherits_from_children else ()
        return not self.name_set.isdisjoint((resource.id, *(child.id for child in children)))


@dataclass(frozen=True)
class Selection:
    """The resources of these kinds that are in every scope."""

    kinds: Collection[str]
    # The types of owner to attach to them.
    owner_types: Collection[str] = ()
    # If given, only these resources, and with `with_heirs` all that inherits from them.
    refs: Collection[Ref] = ()
    with_heirs: bool = True
    scopes: tuple[Scope, ...] = ()
    # The kinds that the policy lists, which decide whether an opt-in kind counts as a parent.
    listed: Collection[str] = ()

    def in_scope(self, lineage: Lineage) -> bool:
        return all(scope.member_of(lineage) for scope in self.scopes)


class NotFound(LookupError):
    """Resources that a selection names do not exist, or have ended."""

    def __init__(self, refs: Collection[Ref]) -> None:
        super().__init__(", ".join(sorted(ref.id for ref in refs)))


class NotOurs(LookupError):
    """A resource that a selection names belongs to another account."""

    def __init__(self, resource: Resource) -> None:
        super().__init__(f"{resource.id} belongs to account {resource.account}")


class LineageSource(Protocol):
    """All that planning needs of an account. It could as well be a file as AWS."""

    def lineages(
        self, selection: Selection, denied: Denied | None = None
    ) -> Iterator[list[Lineage]]:
        """Each selected resource once, a page at a time, with its parents and owners."""
