"""EKS managed node groups, whose tags EKS does not pass on to their nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws
from tagheir.aws.owners.cache import OwnerCache
from tagheir.model import Gap, Owner, Resource, naming, owner_types

if TYPE_CHECKING:
    from types_boto3_eks.type_defs import DescribeNodegroupResponseTypeDef

DESCRIBE_NODEGROUP = Call("eks", "DescribeNodegroup", resource="nodegroup/*")


def read(cache: OwnerCache, instances: Sequence[Resource]) -> dict[str, list[Owner]]:
    owners = {}
    for instance in instances:
        name = instance.tags[naming.NODEGROUP_TAG]
        if cluster := naming.cluster_name(instance):
            found = cache.once(f"the node group {name}", _describe, cluster, name)
            owners[instance.id] = [
                Owner(owner_types.NODEGROUP, name, gap=found) if isinstance(found, Gap) else found
            ]
    return owners


def _describe(aws: Aws, cluster: str, name: str) -> Owner:
    reply: DescribeNodegroupResponseTypeDef = aws.call(
        DESCRIBE_NODEGROUP, clusterName=cluster, nodegroupName=name
    )
    return Owner(owner_types.NODEGROUP, name, reply["nodegroup"].get("tags") or {})
