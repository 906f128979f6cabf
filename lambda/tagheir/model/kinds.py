"""The table of the kinds of resource that can be tagged.

Each row has a module of the same name in `aws/resources`, which reads and tags that kind.
"""

from collections.abc import Iterable
from dataclasses import dataclass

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

    # Its place in a sweep and in output. A queued sweep relies on this order staying as it is.
    position: int
    id_pattern: str
    # The kinds that it can be attached to or made from.
    parents: tuple[str, ...] = ()
    # The kinds that a version 2 policy goes on to look among, if it has none of those parents.
    further_parents: tuple[str, ...] = ()
    # Its description lists what inherits from it, so its children are read by their ids.
    lists_children: bool = False
    # A sweep reads it together with its instance, so that the two can share a write.
    read_with_instance: bool = False
    limits: TagLimits = TagLimits()
    service: str = "ec2"
    # The resource type in its ARN, where that is not the kind's name.
    arn_type: str | None = None
    # EC2 leaves the account out of the ARN of a snapshot or an image.
    account_in_arn: bool = True


_HEX = "[0-9a-f]{8,32}"

KINDS = {
    INSTANCE: Kind(10, f"i-{_HEX}"),
    VOLUME: Kind(20, f"vol-{_HEX}", parents=(INSTANCE,), read_with_instance=True),
    INTERFACE: Kind(
        30,
        f"eni-{_HEX}",
        parents=(INSTANCE, LOAD_BALANCER),
        further_parents=(NAT_GATEWAY, ENDPOINT),
        read_with_instance=True,
    ),
    SNAPSHOT: Kind(
        40,
        f"snap-{_HEX}",
        parents=(VOLUME,),
        further_parents=(IMAGE, INSTANCE),
        account_in_arn=False,
    ),
    ADDRESS: Kind(
        50, f"eipalloc-{_HEX}", parents=(INSTANCE, INTERFACE), further_parents=(NAT_GATEWAY,)
    ),
    SECURITY_GROUP: Kind(60, f"sg-{_HEX}"),
    LOAD_BALANCER: Kind(
        70,
        # The last part of the ARN, which is all that a balancer's interfaces know of it.
        r"loadbalancer/(?:[\w-]{1,64}|(?:app|net|gwy)/[\w-]{1,64}/\w{1,64})",
        # ELB's guides allow one character fewer than its API model does. The lower limit is safe.
        limits=TagLimits(key_length=127, value_length=255, punctuation="_.:/=+-@"),
        service="elasticloadbalancing",
        arn_type="loadbalancer",
    ),
    IMAGE: Kind(80, f"ami-{_HEX}", parents=(INSTANCE,), lists_children=True, account_in_arn=False),
    NAT_GATEWAY: Kind(90, f"nat-{_HEX}", lists_children=True, arn_type="natgateway"),
    ENDPOINT: Kind(100, f"vpce-{_HEX}", lists_children=True),
}


def in_order(kinds: Iterable[str] = KINDS) -> list[str]:
    return sorted(set(kinds), key=lambda kind: KINDS[kind].position)


def parents_first(kinds: Iterable[str]) -> list[str]:
    """An order in which no kind comes before one that it can inherit from."""
    return sorted(in_order(kinds), key=_generation)


def parents_of(kind: str, with_further: bool = True) -> tuple[str, ...]:
    row = KINDS[kind]
    return (*row.parents, *row.further_parents) if with_further else row.parents


def with_ancestors(kinds: Iterable[str], with_further: bool) -> set[str]:
    """These kinds, and all that they can inherit from, however indirectly."""
    found = set(kinds)
    return found.union(*(with_ancestors(parents_of(k, with_further), with_further) for k in found))


def _generation(kind: str) -> int:
    """No kind may be its own ancestor. That is also why no lineage can loop."""
    return max((_generation(parent) + 1 for parent in parents_of(kind)), default=0)
