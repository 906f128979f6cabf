"""ECS clusters, whose tags ECS passes on to nothing."""

from collections.abc import Sequence

from tagheir.aws.calls import Bucket, Call
from tagheir.aws.gateway import Aws
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.owners.reading import in_batches
from tagheir.aws.resources.ecs_task import ecs_tags
from tagheir.model import Owner, Resource
from tagheir.model.owner_types import ECS_CLUSTER

DESCRIBE = Call("ecs", "DescribeClusters", bucket=Bucket("ecs clusters", 20, 20))


def read(cache: OwnerCache, resources: Sequence[Resource]) -> dict[str, list[Owner]]:
    names = {resource.id: resource.attributes[ECS_CLUSTER] for resource in resources}
    clusters = in_batches(cache, ECS_CLUSTER, set(names.values()), 100, _describe)
    return {key: [clusters[name]] for key, name in names.items()}


def _describe(aws: Aws, names: list[str]) -> dict[str, Owner]:
    return {
        item["clusterName"]: Owner(ECS_CLUSTER, item["clusterName"], ecs_tags(item))
        for item in aws.call(DESCRIBE, clusters=names, include=["TAGS"])["clusters"]
        if item.get("status") != "INACTIVE"
    }
