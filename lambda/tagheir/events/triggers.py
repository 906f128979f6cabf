"""The one list of events that tagheir acts on. The stack builds its rules from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tagheir.events import cloudtrail as trail
from tagheir.events.cloudtrail import RESPONSE, Record
from tagheir.events.work import Work

API_CALL = "AWS API Call via CloudTrail"
STATE_CHANGE = "EC2 Instance State-change Notification"
IMAGE_CHANGE = "EC2 AMI State Change"
PARAMETER_CHANGE = "Parameter Store Change"

SWEEP_RULE = "Sweep"

IMAGE_RULE = "ImageState"
# An image has its snapshots only by then, and no other event names them.
IMAGE_READY = "available"
STATES = ("pending", "running")
PARAMETER_OPERATIONS = ("Create", "Update")


@dataclass(frozen=True)
class Trigger:
    """Successful calls to one service, and how to read each."""

    rule: str
    service: str
    readers: Mapping[str, Callable[[Record], list[Work]]]
    # More of the rule's `detail` pattern.
    only: Mapping[str, Any] = field(default_factory=dict)
    # Set where the function makes these calls itself.
    exclude_own_role: bool = False


def _response(path: str) -> Callable[[Record], list[Work]]:
    return partial(trail.ids_at, path=f"{RESPONSE}.{path}")


_FLEET_INSTANCES = f"{RESPONSE}.CreateFleetResponse.fleetInstanceSet.item.instanceIds.item"
# An oversized call has no ids, and must still get through.
_OWNER_IDS = [*({"prefix": prefix} for prefix in trail.FOLLOWED_PREFIXES), {"exists": False}]

TRIGGERS = (
    Trigger(
        "Ec2Calls",
        "ec2",
        {
            "RunInstances": partial(
                trail.launched, path=f"{RESPONSE}.instancesSet.items.instanceId"
            ),
            "CreateFleet": partial(trail.launched, path=_FLEET_INSTANCES),
            "CreateVolume": _response("volumeId"),
            "AttachVolume": partial(trail.attached, id_field="volumeId"),
            "CreateNetworkInterface": _response("networkInterface.networkInterfaceId"),
            "AttachNetworkInterface": partial(trail.attached, id_field="networkInterfaceId"),
            "CreateSnapshot": _response("snapshotId"),
            "CreateSnapshots": _response("CreateSnapshotsResponse.snapshotSet.item.snapshotId"),
            "AllocateAddress": _response("allocationId"),
            "AssociateAddress": trail.address_associated,
            "CreateSecurityGroup": _response("groupId"),
            "CopySnapshot": _response("snapshotId"),
            **dict.fromkeys(("CreateImage", "CopyImage", "RegisterImage"), _response("imageId")),
            "CreateNatGateway": _response("CreateNatGatewayResponse.natGateway.natGatewayId"),
            "CreateVpcEndpoint": _response("CreateVpcEndpointResponse.vpcEndpoint.vpcEndpointId"),
        },
    ),
    Trigger(
        "BalancerCalls", "elasticloadbalancing", {"CreateLoadBalancer": trail.balancer_created}
    ),
    Trigger(
        "Ec2TagCalls",
        "ec2",
        dict.fromkeys(("CreateTags", "DeleteTags"), trail.ec2_tags_changed),
        only={"requestParameters": {"resourcesSet": {"items": {"resourceId": _OWNER_IDS}}}},
        exclude_own_role=True,
    ),
    Trigger(
        "GroupTagCalls",
        "autoscaling",
        dict.fromkeys(("CreateOrUpdateTags", "DeleteTags"), trail.group_tags_changed),
    ),
    Trigger(
        "EksTagCalls",
        "eks",
        dict.fromkeys(("TagResource", "UntagResource"), trail.eks_tags_changed),
    ),
)


def rule_description(rule: str) -> str:
    """CloudFormation names the rules. By this `doctor` knows one whose pattern has changed."""
    return f"tagheir: {rule}"


def event_patterns(role_arn: str, parameter_name: str) -> dict[str, dict[str, Any]]:
    """An EventBridge pattern for each rule, by the rule's name."""
    patterns = {trigger.rule: _call_pattern(trigger, role_arn) for trigger in TRIGGERS}
    patterns["InstanceState"] = {
        "source": ["aws.ec2"],
        "detail-type": [STATE_CHANGE],
        "detail": {"state": list(STATES)},
    }
    patterns[IMAGE_RULE] = {
        "source": ["aws.ec2"],
        "detail-type": [IMAGE_CHANGE],
        "detail": {"State": [IMAGE_READY]},
    }
    patterns["PolicyChange"] = {
        "source": ["aws.ssm"],
        "detail-type": [PARAMETER_CHANGE],
        "detail": {"name": [parameter_name], "operation": list(PARAMETER_OPERATIONS)},
    }
    return patterns


def _call_pattern(trigger: Trigger, role_arn: str) -> dict[str, Any]:
    detail = {
        # Names collide between services: AppStream has a CreateFleet, and EFS a CreateTags.
        "eventSource": [f"{trigger.service}.amazonaws.com"],
        "eventName": list(trigger.readers),
        # A dry run is recorded as an error too.
        "errorCode": [{"exists": False}],
        **trigger.only,
    }
    if trigger.exclude_own_role:
        # `anything-but` needs the field to be there, and callers that are not roles lack it.
        others = [{"anything-but": [role_arn]}, {"exists": False}]
        detail["userIdentity"] = {"sessionContext": {"sessionIssuer": {"arn": others}}}
    return {"source": [f"aws.{trigger.service}"], "detail-type": [API_CALL], "detail": detail}
