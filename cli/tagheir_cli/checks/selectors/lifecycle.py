"""Data Lifecycle Manager's policies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws
from tagheir.model import Lineage, Tags, kinds
from tagheir_cli.checks.selectors.selector import Selector, TagTest, by_any_tag, has_any

if TYPE_CHECKING:
    from types_boto3_dlm.type_defs import LifecyclePolicyTypeDef, TagTypeDef

_TITLE = "the Data Lifecycle Manager policy"


def read(aws: Aws) -> Iterator[Selector]:
    # The list leaves out each policy's targets.
    for entry in aws.items(Call("dlm", "GetLifecyclePolicies"), "Policies", State="ENABLED"):
        reply = aws.call(Call("dlm", "GetLifecyclePolicy"), PolicyId=entry["PolicyId"])
        yield from _selectors(reply["Policy"])


def _selectors(policy: LifecyclePolicyTypeDef) -> Iterator[Selector]:
    details = policy.get("PolicyDetails", {})
    names = (_TITLE, policy.get("Description", ""), policy["PolicyId"])
    if policy.get("DefaultPolicy"):
        excluded = _tests(details.get("Exclusions", {}).get("ExcludeTags", []))
        yield by_any_tag(*names, [details.get("ResourceType", "").lower()], excluded, excludes=True)
        return
    targets = _tests(details.get("TargetTags", []))
    its_kinds = [name.lower() for name in details.get("ResourceTypes", [])]
    yield by_any_tag(*names, its_kinds, targets, excludes=False)
    left_out = _tests(details.get("Parameters", {}).get("ExcludeDataVolumeTags", []))

    def is_in_its_instances_set(volume: Lineage, tags: Tags) -> bool:
        instance = volume.parent
        is_target = isinstance(instance, Lineage) and has_any(instance.resource.tags, targets)
        return is_target and not has_any(tags, left_out)

    yield Selector(*names, [kinds.VOLUME], {key for key, _ in left_out}, is_in_its_instances_set)


def _tests(tags: Iterable[TagTypeDef]) -> list[TagTest]:
    return [(tag["Key"], tag["Value"]) for tag in tags]
