"""The checks that need no deployment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tagheir.aws.calls import Call
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws, chunks
from tagheir.aws.policy_store import Stored
from tagheir.planner.inheritance import why_not_inherited
from tagheir.policy import Mode, Policy
from tagheir.settings import Settings
from tagheir_cli.checks.selectors import read_selectors
from tagheir_cli.checks.selectors.moves import exclude_line
from tagheir_cli.doctor.finding import Finding

if TYPE_CHECKING:
    from types_boto3_ce.type_defs import CostAllocationTagTypeDef
    from types_boto3_cloudtrail.type_defs import GetEventSelectorsResponseTypeDef, TrailTypeDef


NOTHING_IS_WRITTEN = "NOTHING IS WRITTEN"


def check_trail(aws: Aws) -> Finding:
    trails: list[TrailTypeDef] = aws.call(
        Call("cloudtrail", "DescribeTrails"), includeShadowTrails=True
    )["trailList"]
    errors = []
    for trail in trails:
        here = trail.get("IsMultiRegionTrail") or trail.get("HomeRegion") == aws.region
        try:
            if here and _is_logging_writes(aws, trail["TrailARN"]):
                return Finding(f"{trail['Name']} is logging")
        except AwsError as error:
            # An organization's trail often cannot be read from a member, and another may serve.
            errors.append(error)
    if errors:
        raise errors[0]
    return Finding(
        f"no trail is logging write management events in {aws.region}, so only instance starts "
        "and sweeps reach the function",
        "Start a trail, or deploy with -c create_trail=true.",
    )


def _is_logging_writes(aws: Aws, arn: str) -> bool:
    if not aws.call(Call("cloudtrail", "GetTrailStatus"), Name=arn)["IsLogging"]:
        return False
    reply: GetEventSelectorsResponseTypeDef = aws.call(
        Call("cloudtrail", "GetEventSelectors"), TrailName=arn
    )
    for advanced in reply.get("AdvancedEventSelectors") or ():
        fields = {item["Field"]: item.get("Equals") for item in advanced["FieldSelectors"]}
        if fields.get("eventCategory") == ["Management"] and fields.get("readOnly") != ["true"]:
            return True
    basic = reply.get("EventSelectors") or ([] if reply.get("AdvancedEventSelectors") else [{}])
    return any(
        item.get("IncludeManagementEvents", True) and item.get("ReadWriteType") != "ReadOnly"
        for item in basic
    )


def check_policy(stored: Stored) -> Finding:
    if stored.error or stored.policy is None:
        meanwhile = f" Version {stored.version} serves meanwhile." if stored.policy else ""
        return Finding(
            f"{stored.error}{meanwhile}", "Put a valid one there: tagheir policy push FILE."
        )
    remark = "" if stored.policy.mode is Mode.APPLY else f", so {NOTHING_IS_WRITTEN}"
    return Finding(f"version {stored.version} is valid; its mode is {stored.policy.mode}{remark}")


def check_role(settings: Settings, policy: Policy | None) -> Finding:
    if refused := settings.not_granted(policy.resources if policy else ()):
        return Finding(
            f"the policy lists {', '.join(refused)}, which the role may not tag",
            "Add them to the stack's `resources` and deploy, or take them out of the policy.",
        )
    return Finding(f"may tag {', '.join(settings.resources)}, which covers the policy")


def check_cost_allocation(aws: Aws, keys: Sequence[str]) -> Finding:
    """Tagging works either way, so a key that is not active is a warning and no failure."""
    try:
        found: list[CostAllocationTagTypeDef] = [
            tag
            for some in chunks(keys, 100)
            for tag in aws.items(
                Call("ce", "ListCostAllocationTags"), "CostAllocationTags", TagKeys=some
            )
        ]
    except AwsError as error:
        return Finding(f"not checked ({error.code}); only the management account can see them")
    statuses = {tag["TagKey"]: tag["Status"] for tag in found}
    warnings = [
        f"{key} is not active, so it puts nothing on the bill. "
        + (
            "Activate it under Cost allocation tags, in the Billing console."
            if key in statuses
            else "Billing lists a key up to a day after a resource first has it; activate it then."
        )
        for key in keys
        if statuses.get(key) != "Active"
    ]
    return Finding(
        f"{len(keys) - len(warnings)} of {len(keys)} required keys are active",
        warnings=tuple(warnings),
    )


def check_selectors(aws: Aws, policy: Policy | None) -> Finding:
    """Any owner may be given such a key one day, so this does not ask whether one has it now."""
    policy = policy or Policy()
    selectors, note = read_selectors(aws)
    warnings = []
    for selector in selectors:
        keys = {
            key
            for key in selector.keys
            for kind in set(selector.kinds).intersection(policy.resources)
            if policy.inherit_from and not why_not_inherited(policy, kind, key, "")
        }
        if keys:
            warnings.append(
                f"{', '.join(sorted(keys))} can be inherited, and {selector.label} selects by it. "
                f"If that is not meant, put {exclude_line(policy, keys)}."
            )
    detail = f"{len(warnings):,} of {len(selectors):,} use a key that can be inherited"
    return Finding(f"{detail}. {note}" if note else detail, warnings=tuple(warnings))
