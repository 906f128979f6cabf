"""Kubernetes namespaces. They offer no tags; variables read their labels and annotations."""

from collections.abc import Sequence

from tagheir.aws.cluster_objects import read_objects
from tagheir.aws.owners.cache import OwnerCache
from tagheir.model import Owner, Resource
from tagheir.model.owner_types import NAMESPACE


def read(cache: OwnerCache, resources: Sequence[Resource]) -> dict[str, list[Owner]]:
    return read_objects(cache, NAMESPACE, "namespaces", resources)
