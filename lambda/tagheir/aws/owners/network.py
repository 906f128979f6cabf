"""The network that a resource is in: its subnet, and then its VPC."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from tagheir.aws.calls import Call, ec2_read
from tagheir.aws.gateway import Aws, chunks, tags_from
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.resources.base import MAX_FILTER_VALUES
from tagheir.model import Absence, Gap, Owner, Resource
from tagheir.model.owner_types import NETWORK

DESCRIBE_SUBNETS = ec2_read("DescribeSubnets")
DESCRIBE_VPCS = ec2_read("DescribeVpcs")


class _Part(NamedTuple):
    attribute: str
    call: Call
    list_field: str
    id_field: str


_PARTS = (
    _Part("subnet", DESCRIBE_SUBNETS, "Subnets", "SubnetId"),
    _Part("vpc", DESCRIBE_VPCS, "Vpcs", "VpcId"),
)


def read(cache: OwnerCache, resources: Sequence[Resource]) -> dict[str, list[Owner]]:
    owners: dict[str, list[Owner]] = {resource.id: [] for resource in resources}
    for part in _PARTS:
        ids = {
            r.id: r.attributes[part.attribute] for r in resources if part.attribute in r.attributes
        }
        found = _by_id(cache, part, set(ids.values()))
        for resource_id, name in ids.items():
            owners[resource_id].append(found[name])
    return owners


def _by_id(cache: OwnerCache, part: _Part, ids: Collection[str]) -> dict[str, Owner]:
    known = {name: owner for name in ids if (owner := cache.get((NETWORK, name)))}
    gone = Gap(Absence.GONE, f"the {part.attribute} no longer exists, or is no longer shared")
    for some in chunks(sorted(set(ids) - known.keys()), MAX_FILTER_VALUES):
        found = cache.attempt(f"the {part.attribute}", _describe, part, some)
        gap, found = (found, {}) if isinstance(found, Gap) else (gone, found)
        for name in some:
            known[name] = cache.put(
                (NETWORK, name), found.get(name) or Owner(NETWORK, name, gap=gap)
            )
    return known


def _describe(aws: Aws, part: _Part, ids: list[str]) -> dict[str, Owner]:
    where = [{"Name": f"{part.attribute}-id", "Values": ids}]
    return {
        item[part.id_field]: Owner(NETWORK, item[part.id_field], tags_from(item.get("Tags")))
        for item in aws.items(part.call, part.list_field, Filters=where)
    }
