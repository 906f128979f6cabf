"""The table of the kinds of resource that can be tagged.

Each row has a module of the same name in `aws/resources`, which reads and tags that kind.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

INSTANCE = "instance"
VOLUME = "volume"
INTERFACE = "network-interface"
SNAPSHOT = "snapshot"
ADDRESS = "elastic-ip"
SECURITY_GROUP = "security-group"
LOAD_BALANCER = "load-balancer"
IMAGE = "image"
NAT_GATEWAY = "nat-gateway"
ENDPOINT = "vpc-endpoint"


@dataclass(frozen=True)
class TagLimits:
    """What AWS accepts on one resource. The defaults are EC2's."""

    tags: int = 50
    key_length: int = 128
    value_length: int = 256
    # If set, a tag may hold only letters, digits, inner spaces and these characters.
    punctuation: str | None = None


@dataclass(frozen=True)
class Kind:
    """One kind of resource."""

    # The order of sweeps and of output. Never reorder existing kinds: queued sweeps depend on it.
    position: int
    # Its ARN ends in this prefix and a name that fits this pattern. `ref.py` makes ids of them.
    arn_prefix: str
    name_pattern: str
    service: str = "ec2"
    # EC2 leaves the account out of the ARN of a snapshot or an image.
    account_in_arn: bool = True
    # The role has nothing for it, and no command reads it, unless somebody asks for it by name.
    is_opt_in: bool = False
    # The kinds that it can be attached to or made from.
    parents: tuple[str, ...] = ()
    # The kinds that a version 2 policy goes on to look among, if it has none of those parents.
    further_parents: tuple[str, ...] = ()
    # Having no parent is normal for it. Otherwise that means that it has lost one.
    parent_is_optional: bool = False
    # The parent is known by a name that can be used again. A resource of that name which was
    # created after the child is not its parent.
    is_younger_than_parent: bool = False
    # Its description lists what inherits from it, so its children are read by their ids.
    lists_children: bool = False
    # A sweep reads it together with its instance, so that the two can share a write.
    read_with_instance: bool = False
    limits: TagLimits = TagLimits()

    @property
    def needs_parent(self) -> bool:
        return bool(self.parents) and not self.parent_is_optional


_HEX = "[0-9a-f]{8,32}"

KINDS = {
    INSTANCE: Kind(10, "instance/", f"i-{_HEX}"),
    VOLUME: Kind(20, "volume/", f"vol-{_HEX}", parents=(INSTANCE,), read_with_instance=True),
    INTERFACE: Kind(
        30,
        "network-interface/",
        f"eni-{_HEX}",
        parents=(INSTANCE, LOAD_BALANCER),
        further_parents=(NAT_GATEWAY, ENDPOINT),
        read_with_instance=True,
    ),
    SNAPSHOT: Kind(
        40,
        "snapshot/",
        f"snap-{_HEX}",
        account_in_arn=False,
        parents=(VOLUME,),
        further_parents=(IMAGE, INSTANCE),
    ),
    ADDRESS: Kind(
        50,
        "elastic-ip/",
        f"eipalloc-{_HEX}",
        parents=(INSTANCE, INTERFACE),
        further_parents=(NAT_GATEWAY,),
    ),
    SECURITY_GROUP: Kind(60, "security-group/", f"sg-{_HEX}"),
    LOAD_BALANCER: Kind(
        70,
        "loadbalancer/",
        r"[\w-]{1,64}|(?:app|net|gwy)/[\w-]{1,64}/\w{1,64}",
        service="elasticloadbalancing",
        # ELB's guides allow one character fewer than its API model does. The lower limit is safe.
        limits=TagLimits(key_length=127, value_length=255, punctuation="_.:/=+-@"),
    ),
    IMAGE: Kind(
        80, "image/", f"ami-{_HEX}", account_in_arn=False, parents=(INSTANCE,), lists_children=True
    ),
    NAT_GATEWAY: Kind(90, "natgateway/", f"nat-{_HEX}", lists_children=True),
    ENDPOINT: Kind(100, "vpc-endpoint/", f"vpce-{_HEX}", lists_children=True),
}


def in_order(kinds: Iterable[str] = KINDS) -> list[str]:
    return sorted(set(kinds), key=lambda kind: KINDS[kind].position)


def standard_and(asked_for: Iterable[str] = ()) -> list[str]:
    """Every kind that is not opt-in, and these."""
    return in_order([*(name for name, row in KINDS.items() if not row.is_opt_in), *asked_for])


class Link(NamedTuple):
    """One kind can inherit from another."""

    child: str
    parent: str


class Links(tuple[Link, ...]):
    """The links that a policy follows."""

    def parents_of(self, kind: str) -> list[str]:
        return [link.parent for link in self if link.child == kind]

    def goes_further(self, kind: str) -> bool:
        """Whether a resource of this kind that lacks its first parent may have another."""
        return any(Link(kind, parent) in self for parent in KINDS[kind].further_parents)

    def with_ancestors(self, kinds: Iterable[str]) -> set[str]:
        """These kinds, and all that they can inherit from, however indirectly."""
        found = set(kinds)
        while more := {link.parent for link in self if link.child in found} - found:
            found |= more
        return found


FIRST_LINKS = Links(Link(kind, up) for kind in in_order() for up in KINDS[kind].parents)
_FURTHER_LINKS = [Link(kind, up) for kind in in_order() for up in KINDS[kind].further_parents]
EVERY_LINK = Links([*FIRST_LINKS, *_FURTHER_LINKS])


def parents_first(kinds: Iterable[str]) -> list[str]:
    """An order in which no kind comes before another that it can inherit from."""
    return sorted(in_order(kinds), key=_generation)


def _generation(kind: str) -> int:
    parents = set(EVERY_LINK.parents_of(kind)) - {kind}
    return max((_generation(parent) + 1 for parent in parents), default=0)
