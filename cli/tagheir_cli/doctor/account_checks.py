"""The checks that need no deployment."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws
from tagheir.aws.policy_store import load_policy
from tagheir.policy import Mode
from tagheir_cli.doctor.finding import Finding

if TYPE_CHECKING:
    from types_boto3_cloudtrail.type_defs import GetEventSelectorsResponseTypeDef, TrailTypeDef


def check_trail(aws: Aws) -> Finding:
    trails: list[TrailTypeDef] = aws.call(
        Call("cloudtrail", "DescribeTrails"), includeShadowTrails=True
    )["trailList"]
    for trail in trails:
        arn = trail["TrailARN"]
        here = trail.get("IsMultiRegionTrail") or trail.get("HomeRegion") == aws.region
        if here and aws.call(Call("cloudtrail", "GetTrailStatus"), Name=arn)["IsLogging"]:
            selectors = aws.call(Call("cloudtrail", "GetEventSelectors"), TrailName=arn)
            if _logs_writes(selectors):
                return Finding(f"{trail['Name']} is logging")
    return Finding(
        f"no trail is logging write management events in {aws.region}, so only instance starts "
        "and sweeps reach the function",
        "Start a trail, or deploy with -c create_trail=true.",
    )


def _logs_writes(reply: GetEventSelectorsResponseTypeDef) -> bool:
    for advanced in reply.get("AdvancedEventSelectors") or ():
        fields = {item["Field"]: item.get("Equals") for item in advanced["FieldSelectors"]}
        if fields.get("eventCategory") == ["Management"] and fields.get("readOnly") != ["true"]:
            return True
    basic = reply.get("EventSelectors") or ([] if reply.get("AdvancedEventSelectors") else [{}])
    return any(
        item.get("IncludeManagementEvents", True) and item.get("ReadWriteType") != "ReadOnly"
        for item in basic
    )


def check_policy(aws: Aws, parameter: str) -> Finding:
    stored = load_policy(aws, parameter)
    if stored.error or stored.policy is None:
        meanwhile = f" Version {stored.version} serves meanwhile." if stored.policy else ""
        return Finding(
            f"{stored.error}{meanwhile}", "Put a valid one there: tagheir policy push FILE."
        )
    remark = "" if stored.policy.mode is Mode.APPLY else ", so NOTHING IS WRITTEN"
    return Finding(f"version {stored.version} is valid; its mode is {stored.policy.mode}{remark}")
