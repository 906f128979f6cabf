"""Auto Scaling groups."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tagheir.aws.calls import Call
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws, chunks, tags_from
from tagheir.aws.owners.cache import OwnerCache
from tagheir.model import Absence, Gap, Owner, Resource, owner_types
from tagheir.model.naming import GROUP_TAG

if TYPE_CHECKING:
    from types_boto3_autoscaling.type_defs import AutoScalingGroupTypeDef

DESCRIBE_GROUPS = Call("autoscaling", "DescribeAutoScalingGroups")

_NAMES_PER_CALL = 100


def read(cache: OwnerCache, instances: Sequence[Resource]) -> dict[str, list[Owner]]:
    # The tag, unlike a group's list of instances, also covers its warm pool.
    names = {i.id: i.tags[GROUP_TAG] for i in instances}
    groups = by_name(cache, names.values())
    return {instance_id: [groups[name]] for instance_id, name in names.items()}


def by_name(cache: OwnerCache, names: Iterable[str]) -> dict[str, Owner]:
    known: dict[str, Owner] = cache.memory.setdefault(owner_types.ASG, {})
    for some in chunks(sorted(set(names) - known.keys()), _NAMES_PER_CALL):
        try:
            known.update((g.name, g) for g in describe(cache.aws, AutoScalingGroupNames=some))
            gap = Gap(Absence.GONE, "the Auto Scaling group no longer exists")
        except AwsError as error:
            gap = error.as_gap("the Auto Scaling group")
        known.update(
            {name: Owner(owner_types.ASG, name, gap=gap) for name in some if name not in known}
        )
    return known


def describe(aws: Aws, **selection: Any) -> Iterator[Owner]:
    groups: Iterator[AutoScalingGroupTypeDef] = aws.items(
        DESCRIBE_GROUPS,
        "AutoScalingGroups",
        MaxRecords=_NAMES_PER_CALL,
        IncludeInstances=False,
        **selection,
    )
    for group in groups:
        tags = group.get("Tags", [])
        yield Owner(
            owner_types.ASG,
            group["AutoScalingGroupName"],
            tags_from(tag for tag in tags if tag.get("PropagateAtLaunch")),
            unpropagated=tags_from(tag for tag in tags if not tag.get("PropagateAtLaunch")),
        )
