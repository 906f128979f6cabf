"""AWS Backup's selections."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws
from tagheir.model import Lineage, Resource, Tags, kinds
from tagheir_cli.checks.selectors.selector import Selector, has_any

if TYPE_CHECKING:
    from types_boto3_backup import type_defs as replies

_OPT_IN_NAMES = {
    kinds.INSTANCE: "EC2",
    kinds.VOLUME: "EBS",
    kinds.DB_INSTANCE: "RDS",
    kinds.DB_CLUSTER: "Aurora",
}
_KEY_PREFIX = "aws:ResourceTag/"


def read(aws: Aws) -> Iterator[Selector]:
    plans: list[replies.BackupPlansListMemberTypeDef] = list(
        aws.items(Call("backup", "ListBackupPlans"), "BackupPlansList")
    )
    if not plans:
        return
    opted_in = aws.call(Call("backup", "DescribeRegionSettings")).get("ResourceTypeOptInPreference")
    for plan in plans:
        in_plan: dict[str, Any] = {"BackupPlanId": plan["BackupPlanId"]}
        listed = aws.items(
            Call("backup", "ListBackupSelections"), "BackupSelectionsList", **in_plan
        )
        for entry in listed:
            reply: replies.GetBackupSelectionOutputTypeDef = aws.call(
                Call("backup", "GetBackupSelection"), SelectionId=entry["SelectionId"], **in_plan
            )
            yield _selector(plan, entry["SelectionId"], reply["BackupSelection"], opted_in or {})


def _selector(
    plan: replies.BackupPlansListMemberTypeDef,
    selection_id: str,
    selection: replies.BackupSelectionOutputTypeDef,
    opted_in: Mapping[str, bool],
) -> Selector:
    arns = selection.get("Resources", [])
    any_of = [
        (test["ConditionKey"].removeprefix(_KEY_PREFIX), test["ConditionValue"])
        for test in selection.get("ListOfTags", [])
    ]
    given = selection.get("Conditions", {})
    all_of = [
        (test["ConditionKey"].removeprefix(_KEY_PREFIX), test["ConditionValue"], compare, wanted)
        for tests, compare, wanted in (
            (given.get("StringEquals", []), str.__eq__, True),
            (given.get("StringNotEquals", []), str.__eq__, False),
            (given.get("StringLike", []), _is_like, True),
            (given.get("StringNotLike", []), _is_like, False),
        )
        for test in tests
    ]

    def selects(lineage: Lineage, tags: Tags) -> bool:
        resource = lineage.resource
        if "db-cluster" in resource.attributes:
            # A member is backed up only as part of its cluster.
            return False
        # Naming a type of resource overrides the Region's opt-in. Tags, and a bare `*`, do not.
        is_named = _is_among(resource, (arn for arn in arns if arn != "*"))
        is_swept_up = "*" in arns or has_any(tags, any_of) or not (arns or any_of)
        return (
            (is_named or (is_swept_up and opted_in.get(_OPT_IN_NAMES[resource.kind], True)))
            and not _is_among(resource, selection.get("NotResources", []))
            and all(
                (key in tags and compare(tags[key], value)) == wanted
                for key, value, compare, wanted in all_of
            )
        )

    name = f"{plan.get('BackupPlanName', plan['BackupPlanId'])}/{selection['SelectionName']}"
    keys = {test[0] for test in any_of} | {test[0] for test in all_of}
    return Selector("the AWS Backup selection", name, selection_id, _OPT_IN_NAMES, keys, selects)


def _is_among(resource: Resource, patterns: Iterable[str]) -> bool:
    own = resource.ref.arn("", resource.region, resource.account).split(":", 2)[2]
    # The partition is always the account's own, so it is left out of the comparison.
    return any(_is_like(f"arn::{own}", re.sub(r"^arn:[^:]*:", "arn::", text)) for text in patterns)


def _is_like(text: str, pattern: str) -> bool:
    """Only `*` is a wildcard here."""
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL) is not None
