"""Recycle Bin's retention rules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws
from tagheir.model import kinds
from tagheir_cli.checks.selectors.selector import Selector, by_any_tag

if TYPE_CHECKING:
    from types_boto3_rbin.type_defs import GetRuleResponseTypeDef

_TYPES = {"EBS_SNAPSHOT": kinds.SNAPSHOT, "EBS_VOLUME": kinds.VOLUME, "EC2_IMAGE": kinds.IMAGE}


def read(aws: Aws) -> Iterator[Selector]:
    for resource_type, kind in _TYPES.items():
        # The list leaves out each rule's tags.
        for entry in aws.items(Call("rbin", "ListRules"), "Rules", ResourceType=resource_type):
            rule_id = entry["Identifier"]
            rule: GetRuleResponseTypeDef = aws.call(Call("rbin", "GetRule"), Identifier=rule_id)
            # A rule has tags that it keeps, or else keeps everything but for some tags.
            tags = rule.get("ResourceTags") or rule.get("ExcludeResourceTags") or []
            tests = [(tag["ResourceTagKey"], tag.get("ResourceTagValue") or None) for tag in tags]
            name, excludes = rule.get("Description", ""), not rule.get("ResourceTags")
            yield by_any_tag("the Recycle Bin rule", name, rule_id, [kind], tests, excludes)
