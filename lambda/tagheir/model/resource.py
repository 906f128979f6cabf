"""A resource as it was read from AWS."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tagheir.model.arn import Arn
from tagheir.model.kinds import KINDS

Tags = Mapping[str, str]

# A group for each kind, so that the one which matches says which kind it is.
_KIND_NAMES = list(KINDS)
_ANY_ID = re.compile("|".join(f"({KINDS[name].id_pattern})" for name in _KIND_NAMES), re.ASCII)


class Ref(NamedTuple):
    """Names a resource that may not have been read yet."""

    kind: str
    id: str

    @classmethod
    def parse(cls, text: str) -> "Ref | None":
        """The resource that an id or an ARN names. Only here is a kind worked out from an id.

        An id that passes holds no character that an EC2 filter would take for a wildcard.
        """
        arn = Arn.parse(text)
        for candidate in (arn.resource, arn.resource.rpartition("/")[2]) if arn else (text,):
            if found := _ANY_ID.fullmatch(candidate):
                return cls(_KIND_NAMES[(found.lastindex or 0) - 1], candidate)
        return None

    @classmethod
    def checked(cls, kind: str, text: str | None) -> "Ref | None":
        """For an id from a tag or a description, which anybody may have written."""
        is_valid = text and re.fullmatch(KINDS[kind].id_pattern, text, re.ASCII)
        return cls(kind, text) if text and is_valid else None


@dataclass(frozen=True, slots=True)
class Resource:
    """One thing that can be tagged, with the little that planning needs to know about it."""

    id: str
    kind: str
    tags: Tags
    # The account that owns it, and its Region.
    account: str = ""
    region: str = ""
    # What it is attached to or made from.
    parent: Ref | None = None
    # The instances that it is attached to. An interface can name its parent before it is attached.
    attached_to: tuple[str, ...] = ()
    # The volumes and interfaces that an instance says it has, an image's snapshots, and so on.
    children: tuple[Ref, ...] = ()
    # Epoch seconds of its latest launch, restart, creation or attachment, if EC2 records any.
    active_since: float | None = None
    # The values of template variables that only this resource knows, such as `instance.type`.
    attributes: Mapping[str, str] = field(default_factory=dict)
    # Set where the API needs it in place of the id.
    arn: str | None = None
    size_gib: int = 0
    # Terminated or being deleted, though EC2 still lists it.
    ended: bool = False
    awaits_volumes: bool = False
    serves_metadata_tags: bool = False
    # Where a version 2 policy looks if `parent` is missing. First come the kinds of resource that
    # may list this one among their children, and then the parent that it names itself.
    listed_by: tuple[str, ...] = ()
    named_parent: Ref | None = None
    # It is still being made, and does not list its children yet.
    awaits_children: bool = False
    # Its attachment is of the sort that a launch makes, and not one that was made afterwards.
    came_with_launch: bool = False

    @property
    def ref(self) -> Ref:
        return Ref(self.kind, self.id)

    @property
    def parent_id(self) -> str | None:
        return self.parent.id if self.parent else None
