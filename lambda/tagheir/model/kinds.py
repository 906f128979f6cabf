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
    # A sweep reads it together with its instance, so that the two can share a write.
    read_with_instance: bool = False
    limits: TagLimits = TagLimits()
    service: str = "ec2"
    # The resource type in its ARN, where that is not the kind's name.
    arn_type: str | None = None
    # EC2 leaves the account out of a snapshot's ARN.
    account_in_arn: bool = True


_HEX = "[0-9a-f]{8,32}"

KINDS = {
    INSTANCE: Kind(10, f"i-{_HEX}"),
    VOLUME: Kind(20, f"vol-{_HEX}", parents=(INSTANCE,), read_with_instance=True),
    INTERFACE: Kind(30, f"eni-{_HEX}", parents=(INSTANCE, LOAD_BALANCER), read_with_instance=True),
    SNAPSHOT: Kind(40, f"snap-{_HEX}", parents=(VOLUME,), account_in_arn=False),
    ADDRESS: Kind(50, f"eipalloc-{_HEX}", parents=(INSTANCE, INTERFACE)),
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
}


def in_order(kinds: Iterable[str] = KINDS) -> list[str]:
    return sorted(set(kinds), key=lambda kind: KINDS[kind].position)


def parents_first(kinds: Iterable[str]) -> list[str]:
    """An order in which no kind comes before one that it can inherit from."""
    return sorted(in_order(kinds), key=_generation)


def _generation(kind: str) -> int:
    return max((_generation(parent) + 1 for parent in KINDS[kind].parents), default=0)
