"""How each type of owner is read: one module for each row of `model/owner_types.py`.

A module's `read(cache, resources)` is given the resources that name such an owner, and returns
the owners of each, by its id. An owner that cannot be read comes back with a gap; it does not
raise. The role is granted each `Call` at the module's top level.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from importlib import import_module
from types import ModuleType

from tagheir.aws.owners.cache import OwnerCache
from tagheir.model import Lineage, Owner
from tagheir.model.owner_types import OWNER_TYPES


def module_for(owner_type: str) -> ModuleType:
    return import_module(f"{__name__}.{owner_type.replace('-', '_')}")


def with_owners(
    cache: OwnerCache, lineages: Sequence[Lineage], owner_types: Iterable[str]
) -> list[Lineage]:
    """The same lineages, with the owners of these types attached at every level."""
    resources = {up.resource.id: up.resource for line in lineages for up in line.upwards()}
    owners: dict[str, list[Owner]] = defaultdict(list)
    for owner_type in owner_types:
        if owned := list(filter(OWNER_TYPES[owner_type].name_for, resources.values())):
            for resource_id, found in module_for(owner_type).read(cache, owned).items():
                owners[resource_id] += found

    def attach(lineage: Lineage) -> Lineage:
        parent = attach(lineage.parent) if isinstance(lineage.parent, Lineage) else lineage.parent
        its_owners = tuple(owners.get(lineage.resource.id, ()))
        return Lineage(lineage.resource, parent, its_owners, lineage.parent_remembered)

    return [attach(lineage) for lineage in lineages]
