"""Launch templates, in the version that launched each instance."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tagheir.aws.calls import ec2_read
from tagheir.aws.errors import AwsError
from tagheir.aws.existing import read_existing
from tagheir.aws.gateway import Aws, chunks, tags_from
from tagheir.aws.owners.cache import OwnerCache
from tagheir.model import Absence, Gap, Owner, Resource, kinds, naming, owner_types

if TYPE_CHECKING:
    from types_boto3_ec2.type_defs import LaunchTemplateTypeDef, LaunchTemplateVersionTypeDef

DESCRIBE_TEMPLATES = ec2_read("DescribeLaunchTemplates")
DESCRIBE_VERSIONS = ec2_read("DescribeLaunchTemplateVersions")

_PER_CALL = 200
_TYPE = owner_types.LAUNCH_TEMPLATE


def read(cache: OwnerCache, instances: Sequence[Resource]) -> dict[str, list[Owner]]:
    used = {
        instance.id: (template_id, instance.tags.get(naming.TEMPLATE_VERSION_TAG, ""))
        for instance in instances
        if (template_id := instance.tags.get(naming.TEMPLATE_TAG))
        # Karpenter deletes its template within minutes, and it held nothing that the node lacks.
        and not naming.nodepool_name(instance)
    }
    versions: dict[tuple[str, str], list[Owner]] = cache.memory.setdefault((_TYPE, "versions"), {})
    templates: dict[str, Owner] = cache.memory.setdefault(_TYPE, {})
    wanted = defaultdict(list)
    for template_id, number in sorted(set(used.values()) - versions.keys()):
        wanted[template_id].append(number)
    for template_id, numbers in wanted.items():
        try:
            for some in chunks([number for number in numbers if number.isdigit()], _PER_CALL):
                versions.update(_versions(cache.aws, template_id, some))
        except AwsError as error:
            templates[template_id] = _unknown(template_id, error)
    # Asked second, and only for those that exist, because one missing id fails the whole call.
    for some in chunks([name for name in wanted if name not in templates], _PER_CALL):
        templates.update(_templates(cache.aws, some))
    for template_id, numbers in wanted.items():
        gone = Gap(Absence.GONE, "the launch template's version no longer exists")
        unknown = [] if templates[template_id].gap else [Owner(_TYPE, template_id, gap=gone)]
        for number in numbers:
            versions.setdefault((template_id, number), unknown)
    return {name: [*versions[key], templates[key[0]]] for name, key in used.items()}


def _versions(aws: Aws, template_id: str, numbers: list[str]) -> dict[tuple[str, str], list[Owner]]:
    def describe(some: list[str]) -> Iterator[LaunchTemplateVersionTypeDef]:
        return aws.items(
            DESCRIBE_VERSIONS,
            "LaunchTemplateVersions",
            LaunchTemplateId=template_id,
            Versions=some,
            IncludeManagedResources=True,
        )

    found = read_existing(describe, numbers, code_ends="VersionNotFound")
    return {(template_id, str(item["VersionNumber"])): _specifications(item) for item in found}


def _specifications(version: LaunchTemplateVersionTypeDef) -> list[Owner]:
    return [
        Owner(
            _TYPE,
            version["LaunchTemplateName"],
            tags_from(entry.get("Tags")),
            part=f"version {version['VersionNumber']}, {entry['ResourceType']} tags",
            only_for=entry["ResourceType"],
        )
        for entry in version.get("LaunchTemplateData", {}).get("TagSpecifications") or []
        if entry.get("ResourceType") in kinds.KINDS
    ]


def _templates(aws: Aws, ids: list[str]) -> dict[str, Owner]:
    def describe(some: list[str]) -> Iterator[LaunchTemplateTypeDef]:
        return aws.items(
            DESCRIBE_TEMPLATES,
            "LaunchTemplates",
            LaunchTemplateIds=some,
            IncludeManagedResources=True,
        )

    gone = Gap(Absence.GONE, "the launch template no longer exists")
    found = {template_id: Owner(_TYPE, template_id, gap=gone) for template_id in ids}
    try:
        for item in read_existing(describe, ids):
            own_tags = tags_from(item.get("Tags"))
            found[item["LaunchTemplateId"]] = Owner(_TYPE, item["LaunchTemplateName"], own_tags)
    except AwsError as error:
        return {template_id: _unknown(template_id, error) for template_id in ids}
    return found


def _unknown(template_id: str, error: AwsError) -> Owner:
    return Owner(_TYPE, template_id, gap=error.as_gap("the launch template"))
