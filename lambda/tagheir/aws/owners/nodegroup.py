"""EKS managed node groups, whose tags EKS does not pass on to their nodes."""

from collections.abc import Sequence

from tagheir import conventions, kinds
from tagheir.aws import calls
from tagheir.aws.gateway import Aws
from tagheir.aws.owners.lookup import Lookup
from tagheir.model import Gap, Owner, Resource


def read(lookup: Lookup, instances: Sequence[Resource]) -> dict[str, list[Owner]]:
    owners = {}
    for instance in instances:
        name = instance.tags.get(conventions.NODEGROUP_TAG)
        if name and (cluster := conventions.cluster_name(instance)):
            found = lookup.once(f"the node group {name}", _describe, cluster, name)
            owners[instance.id] = [
                Owner(kinds.NODEGROUP, name, gap=found) if isinstance(found, Gap) else found
            ]
    return owners


def _describe(aws: Aws, cluster: str, name: str) -> Owner:
    reply = aws.call(calls.DESCRIBE_NODEGROUP, clusterName=cluster, nodegroupName=name)
    return Owner(kinds.NODEGROUP, name, reply["nodegroup"].get("tags") or {})
