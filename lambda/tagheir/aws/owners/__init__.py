"""How each type of owner is read: one module for each name in `tagheir.kinds.OWNERS`.

A module's `read(lookup, resources)` gives the owners of each resource that has any, by its id.
An owner that cannot be read comes back with a gap; it does not raise.
"""

from collections import defaultdict
from collections.abc import Sequence
from importlib import import_module

from tagheir import kinds
from tagheir.aws.owners.lookup import Lookup
from tagheir.model import Owner, Resource


def read_owners(lookup: Lookup, resources: Sequence[Resource]) -> dict[str, list[Owner]]:
    instances = [resource for resource in resources if resource.kind == kinds.INSTANCE]
    owners: dict[str, list[Owner]] = defaultdict(list)
    for owner_type in lookup.policy.owners_to_read:
        module = import_module(f"{__name__}.{owner_type.replace('-', '_')}")
        # Only a cluster owns anything but instances directly.
        owned = resources if owner_type == kinds.CLUSTER else instances
        for resource_id, found in module.read(lookup, owned).items():
            owners[resource_id] += found
    return owners
