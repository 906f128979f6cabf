"""The kinds of resource that can be tagged, and the kinds of owner that offer tags.

A row here names a module in `aws/kinds` or `aws/owners`, which knows how to read it.
"""

import re
from dataclasses import dataclass

INSTANCE = "instance"
VOLUME = "volume"
INTERFACE = "network-interface"
SNAPSHOT = "snapshot"
ADDRESS = "elastic-ip"
SECURITY_GROUP = "security-group"
LOAD_BALANCER = "load-balancer"


@dataclass(frozen=True)
class Kind:
    id_pattern: str
    parents: tuple[str, ...] = ()
    service: str = "ec2"
    # The resource type in its ARN, where that is not the kind's name.
    arn_type: str | None = None
    # EC2 leaves the account out of a snapshot's ARN.
    account_in_arn: bool = True


_HEX = "[0-9a-f]{8,32}"

KINDS = {
    INSTANCE: Kind(f"i-{_HEX}"),
    VOLUME: Kind(f"vol-{_HEX}", parents=(INSTANCE,)),
    INTERFACE: Kind(f"eni-{_HEX}", parents=(INSTANCE, LOAD_BALANCER)),
    SNAPSHOT: Kind(f"snap-{_HEX}", parents=(VOLUME,), account_in_arn=False),
    ADDRESS: Kind(f"eipalloc-{_HEX}", parents=(INSTANCE, INTERFACE)),
    SECURITY_GROUP: Kind(f"sg-{_HEX}"),
    # The last part of the ARN, which is all that a balancer's interfaces know of it.
    LOAD_BALANCER: Kind(
        r"loadbalancer/(?:[\w-]{1,64}|(?:app|net|gwy)/[\w-]{1,64}/\w{1,64})",
        service="elasticloadbalancing",
        arn_type="loadbalancer",
    ),
}

PARENT = "parent"
KARPENTER = "karpenter"
ASG = "asg"
LAUNCH_TEMPLATE = "launch-template"
NODEGROUP = "nodegroup"
CLUSTER = "cluster"

# Nearest first, which is the default order of precedence.
OWNERS = (PARENT, KARPENTER, ASG, LAUNCH_TEMPLATE, NODEGROUP, CLUSTER)

_ID_PATTERNS = {name: re.compile(kind.id_pattern, re.ASCII) for name, kind in KINDS.items()}


def kind_of(resource_id: str) -> str | None:
    """The kind that an id belongs to. An id that passes holds no filter wildcards."""
    return next((name for name, ids in _ID_PATTERNS.items() if ids.fullmatch(resource_id)), None)


def id_from_arn(arn: str) -> str:
    """The id in an ARN; anything else comes back as it is."""
    if not arn.startswith("arn:"):
        return arn
    resource = arn.split(":", 5)[-1]
    return resource if resource.startswith("loadbalancer/") else resource.rpartition("/")[2]
