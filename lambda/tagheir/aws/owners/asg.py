"""Auto Scaling groups."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tagheir import kinds
from tagheir.aws import calls
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws, chunks, tags_from
from tagheir.aws.owners.lookup import Lookup
from tagheir.conventions import GROUP_TAG
from tagheir.model import Absence, Gap, Owner, Resource, Tags

_NAMES_PER_CALL = 100


def read(lookup: Lookup, instances: Sequence[Resource]) -> dict[str, list[Owner]]:
    # The tag, unlike a group's list of instances, also covers its warm pool.
    names = {i.id: i.tags[GROUP_TAG] for i in instances if i.tags.get(GROUP_TAG)}
    groups = by_name(lookup, names.values())
    return {instance_id: [groups[name]] for instance_id, name in names.items()}


def by_name(lookup: Lookup, names: Iterable[str]) -> dict[str, Owner]:
    known: dict[str, Owner] = lookup.memory.setdefault(kinds.ASG, {})
    for some in chunks(sorted(set(names) - known.keys()), _NAMES_PER_CALL):
        try:
            for group in describe(lookup.aws, AutoScalingGroupNames=some):
                name = group["AutoScalingGroupName"]
                known[name] = Owner(kinds.ASG, name, offered(group, lookup.policy.unpropagated))
            gap = Gap(Absence.GONE, "the Auto Scaling group no longer exists")
        except AwsError as error:
            gap = error.as_gap("the Auto Scaling group")
        known.update({name: Owner(kinds.ASG, name, gap=gap) for name in some if name not in known})
    return known


def describe(aws: Aws, **selection: Any) -> Iterator[dict[str, Any]]:
    yield from aws.items(
        calls.DESCRIBE_GROUPS,
        "AutoScalingGroups",
        MaxRecords=_NAMES_PER_CALL,
        IncludeInstances=False,
        **selection,
    )


def offered(group: dict[str, Any], unpropagated: bool) -> Tags:
    tags = group.get("Tags", [])
    return tags_from(tag for tag in tags if unpropagated or tag.get("PropagateAtLaunch"))
