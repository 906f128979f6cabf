"""Kubernetes clusters: EKS's own tags, or for kOps those on which all of its groups agree."""

import re
from collections.abc import Sequence
from typing import Any

from tagheir import conventions, kinds, marker
from tagheir.aws import calls
from tagheir.aws.gateway import Aws, tags_from
from tagheir.aws.owners import asg
from tagheir.aws.owners.lookup import Lookup
from tagheir.model import Absence, Gap, Owner, Resource, Tags
from tagheir.policy import Policy

# A kOps name has dots, so asking EKS about it would waste a call.
EKS_NAME = re.compile(r"[0-9A-Za-z][A-Za-z0-9_-]{0,99}")


def read(lookup: Lookup, resources: Sequence[Resource]) -> dict[str, list[Owner]]:
    owners = {}
    for resource in resources:
        if name := conventions.cluster_name(resource):
            found = _tags_of(lookup, name)
            if found is None and _may_be_deleted(resource, lookup.policy):
                found = Gap(Absence.GONE, f"neither EKS nor kOps has a cluster {name} now")
            if isinstance(found, Gap):
                owners[resource.id] = [Owner(kinds.CLUSTER, name, gap=found)]
            elif found is not None:
                owners[resource.id] = [Owner(kinds.CLUSTER, name, found)]
    return owners


def eks_cluster(lookup: Lookup, name: str) -> dict[str, Any] | Gap:
    return lookup.once(f"the EKS cluster {name}", _describe, name)


def _tags_of(lookup: Lookup, name: str) -> Tags | Gap | None:
    """None if neither EKS nor kOps knows the cluster."""
    if EKS_NAME.fullmatch(name):
        cluster = eks_cluster(lookup, name)
        if not isinstance(cluster, Gap):
            return cluster.get("tags") or {}
        if cluster.temporary:
            return cluster
    return lookup.once(f"the groups of {name}", _kops_tags, name, lookup.policy.unpropagated)


def _describe(aws: Aws, name: str) -> dict[str, Any]:
    return dict(aws.call(calls.DESCRIBE_CLUSTER, name=name)["cluster"])


def _kops_tags(aws: Aws, name: str, unpropagated: bool) -> Tags | None:
    key = conventions.KOPS_CLUSTER_TAG
    groups = [
        set(asg.offered(group, unpropagated).items())
        for group in asg.describe(aws, Filters=[{"Name": f"tag:{key}", "Values": [name]}])
        if tags_from(group.get("Tags")).get(key) == name
    ]
    return dict(sorted(set.intersection(*groups))) if groups else None


def _may_be_deleted(resource: Resource, policy: Policy) -> bool:
    """Tells a deleted cluster, whose tags must stay, from a self-managed one, which had none."""
    if conventions.GROUP_TAG in resource.tags and not conventions.names_eks_cluster(resource):
        return False
    # A resource that we do not tag cannot show whether its cluster ever offered anything.
    return marker.has_inherited(resource.tags) or resource.kind not in policy.resources
