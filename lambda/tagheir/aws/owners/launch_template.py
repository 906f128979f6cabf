"""Launch templates, in the version that launched each instance."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tagheir import conventions, kinds
from tagheir.aws import calls
from tagheir.aws.errors import AwsError, Fault
from tagheir.aws.gateway import Aws, chunks, tags_from
from tagheir.aws.owners.lookup import Lookup
from tagheir.model import Absence, Gap, Owner, Resource

_PER_CALL = 200
_TYPE = kinds.LAUNCH_TEMPLATE


def read(lookup: Lookup, instances: Sequence[Resource]) -> dict[str, list[Owner]]:
    used = {
        instance.id: (template_id, instance.tags.get(conventions.TEMPLATE_VERSION_TAG, ""))
        for instance in instances
        if (template_id := instance.tags.get(conventions.TEMPLATE_TAG))
        # Karpenter deletes its template within minutes, and it held nothing that the node lacks.
        and not conventions.nodepool_name(instance)
    }
    versions: dict[tuple[str, str], list[Owner]] = lookup.memory.setdefault((_TYPE, "versions"), {})
    templates: dict[str, Owner] = lookup.memory.setdefault(_TYPE, {})
    wanted = defaultdict(list)
    for template_id, number in sorted(set(used.values()) - versions.keys()):
        wanted[template_id].append(number)
    for template_id, numbers in wanted.items():
        try:
            for some in chunks([number for number in numbers if number.isdigit()], _PER_CALL):
                versions.update(_versions(lookup.aws, template_id, some))
        except AwsError as error:
            templates[template_id] = _unknown(template_id, error)
    # Asked second, and only for those that exist, because one missing id fails the whole call.
    for some in chunks([name for name in wanted if name not in templates], _PER_CALL):
        templates.update(_templates(lookup.aws, some))
    for template_id, numbers in wanted.items():
        gone = Gap(Absence.GONE, "the launch template's version no longer exists")
        unknown = [] if templates[template_id].gap else [Owner(_TYPE, template_id, gap=gone)]
        for number in numbers:
            versions.setdefault((template_id, number), unknown)
    return {name: [*versions[key], templates[key[0]]] for name, key in used.items()}


def _versions(aws: Aws, template_id: str, numbers: list[str]) -> dict[tuple[str, str], list[Owner]]:
    try:
        found = aws.items(
            calls.DESCRIBE_TEMPLATE_VERSIONS,
            "LaunchTemplateVersions",
            LaunchTemplateId=template_id,
            Versions=numbers,
            IncludeManagedResources=True,
        )
        return {(template_id, str(item["VersionNumber"])): _specifications(item) for item in found}
    except AwsError as error:
        if not error.code.endswith("VersionNotFound"):
            raise
    singly = [_versions(aws, template_id, [number]) for number in numbers if len(numbers) > 1]
    return {key: owners for found in singly for key, owners in found.items()}


def _specifications(version: dict[str, Any]) -> list[Owner]:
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
    gone = Gap(Absence.GONE, "the launch template no longer exists")
    found = {template_id: Owner(_TYPE, template_id, gap=gone) for template_id in ids}
    try:
        for item in aws.items(
            calls.DESCRIBE_TEMPLATES,
            "LaunchTemplates",
            LaunchTemplateIds=ids,
            IncludeManagedResources=True,
        ):
            own_tags = tags_from(item.get("Tags"))
            found[item["LaunchTemplateId"]] = Owner(_TYPE, item["LaunchTemplateName"], own_tags)
    except AwsError as error:
        if error.fault is Fault.NOT_FOUND and len(ids) > 1:
            return {one: _templates(aws, [one])[one] for one in ids}
        return {template_id: _unknown(template_id, error) for template_id in ids}
    return found


def _unknown(template_id: str, error: AwsError) -> Owner:
    return Owner(_TYPE, template_id, gap=error.as_gap("the launch template"))
