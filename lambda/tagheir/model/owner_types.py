"""The table of the types of owner that offer tags.

Each row has a module of the same name in `aws/owners`, which reads such owners.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from tagheir.model import kinds, naming
from tagheir.model.lineage import Lineage, Origin
from tagheir.model.resource import Resource

# What a resource is attached to or made from. It is read as a resource, and so has no row.
PARENT = "parent"
KARPENTER = "karpenter"
ASG = "asg"
LAUNCH_TEMPLATE = "launch-template"
NODEGROUP = "nodegroup"
CLUSTER = "cluster"
NETWORK = "network"
ACCOUNT = "account"
NAMESPACE = "namespace"
VOLUME_CLAIM = "volume-claim"
SERVICE = "ecs-service"
DEFINITION = "task-definition"
ECS_CLUSTER = "ecs-cluster"
FUNCTION = "function"
DB_MEMBERS = "db-members"


@dataclass(frozen=True)
class OwnerType:
    """One type of owner."""

    # Its place in the default order of precedence, which starts with `parent`. Lower wins.
    rank: int
    # The kinds of resource that it owns directly. What is attached to them inherits through them.
    owns: Collection[str]
    # The name of a resource's owner of this type, if it has one.
    named_by: Callable[[Resource], str | None]
    # A sweep of one owner's resources has EC2 filter on this tag. Without it, the sweep lists
    # every resource and keeps those that name the owner.
    scope_tag: str | None = None
    # Whether a policy with no `inherit.from` inherits from it. A new type must leave this off, or
    # an upgrade would write new tags.
    by_default: bool = False
    origin: Origin = Origin.OWNER
    # The kinds that get its tags at launch, and so keep old values when the owner's change.
    tags_at_launch: Collection[str] = ()
    # In version 2, it offers no key that the instance's group marks as not propagated.
    yields_to_group: bool = False
    # A resource and its parents belong to one such owner only: the nearest that is named. It also
    # owns a node's persistent volumes, which take nothing else from their node.
    is_cluster: bool = False
    # Where a resource has such an owner of its own, those of its parents do not count.
    nearest_only: bool = False
    # Off for one that `inherit.from` cannot list, as with one that only variables read.
    can_be_listed: bool = True
    # It lives in a cluster. Its reader gets the cluster's name as each resource's `cluster`
    # attribute, because a persistent volume may know its cluster only through its node.
    in_cluster: bool = False
    # `parent` in `inherit.from` stands for it, and it is read only for the opt-in kinds it owns.
    counts_as_parent: bool = False

    def name_for(self, resource: Resource) -> str | None:
        return self.named_by(resource) if resource.kind in self.owns else None

    def names_in(self, lineage: Lineage) -> list[str]:
        """The owners that a resource and its parents name, nearest first."""
        names = [name for up in lineage.upwards() if (name := self.name_for(up.resource))]
        return names[:1] if self.is_cluster else names


def _of_instances(rank: int, tag: str, **more: Any) -> OwnerType:
    return OwnerType(rank, {kinds.INSTANCE}, naming.first_tag(tag), tag, by_default=True, **more)


def _of_opt_in_kinds(rank: int, attribute: str, *owns: str) -> OwnerType:
    """Each of those kinds names it in an attribute, and may narrow its listing by that."""
    return OwnerType(
        rank,
        owns,
        lambda resource: resource.attributes.get(attribute),
        scope_tag=attribute,
        can_be_listed=False,
        counts_as_parent=True,
    )


OWNER_TYPES = {
    SERVICE: _of_opt_in_kinds(1, SERVICE, kinds.TASK),
    DEFINITION: _of_opt_in_kinds(2, DEFINITION, kinds.TASK),
    ECS_CLUSTER: _of_opt_in_kinds(3, ECS_CLUSTER, kinds.TASK, kinds.LOG_GROUP),
    FUNCTION: _of_opt_in_kinds(4, FUNCTION, kinds.LOG_GROUP),
    DB_MEMBERS: _of_opt_in_kinds(5, DB_MEMBERS, kinds.DB_CLUSTER),
    KARPENTER: OwnerType(
        10,
        {kinds.INSTANCE},
        naming.nodepool_name,
        by_default=True,
        tags_at_launch={kinds.INSTANCE, kinds.VOLUME, kinds.INTERFACE},
    ),
    ASG: _of_instances(20, naming.GROUP_TAG, origin=Origin.GROUP, tags_at_launch={kinds.INSTANCE}),
    LAUNCH_TEMPLATE: _of_instances(30, naming.TEMPLATE_TAG, yields_to_group=True),
    NODEGROUP: _of_instances(40, naming.NODEGROUP_TAG, yields_to_group=True),
    CLUSTER: OwnerType(
        50, kinds.KINDS, naming.cluster_name, by_default=True, yields_to_group=True, is_cluster=True
    ),
    NETWORK: OwnerType(
        70,
        kinds.KINDS,
        naming.network_name,
        origin=Origin.NETWORK,
        yields_to_group=True,
        nearest_only=True,
    ),
    ACCOUNT: OwnerType(
        80,
        kinds.KINDS,
        lambda resource: resource.account,
        origin=Origin.ACCOUNT,
        yields_to_group=True,
        nearest_only=True,
    ),
    NAMESPACE: OwnerType(
        90, kinds.KINDS, naming.namespace_name, can_be_listed=False, in_cluster=True
    ),
    VOLUME_CLAIM: OwnerType(
        91, kinds.KINDS, naming.volume_claim_name, can_be_listed=False, in_cluster=True
    ),
}

_BY_RANK = sorted(OWNER_TYPES, key=lambda name: OWNER_TYPES[name].rank)
# What `inherit.from` may list, and what it lists if it is left out.
EVERY_SOURCE = (PARENT, *(name for name in _BY_RANK if OWNER_TYPES[name].can_be_listed))
DEFAULT_SOURCES = (PARENT, *(name for name in _BY_RANK if OWNER_TYPES[name].by_default))
LIKE_PARENTS = tuple(name for name in _BY_RANK if OWNER_TYPES[name].counts_as_parent)


def like_parents_of(resource_kinds: Collection[str]) -> list[str]:
    return [name for name in LIKE_PARENTS if set(OWNER_TYPES[name].owns) & set(resource_kinds)]


def in_order(owner_types: Collection[object] = OWNER_TYPES) -> list[str]:
    return [name for name in _BY_RANK if name in owner_types]


def origin_of(owner_type: str) -> Origin:
    return Origin.OWNER if owner_type == PARENT else OWNER_TYPES[owner_type].origin


def nearest_cluster(lineage: Lineage) -> str | None:
    return next(iter(OWNER_TYPES[CLUSTER].names_in(lineage)), None)
