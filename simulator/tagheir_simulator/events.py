"""EventBridge events in the shapes that AWS sends."""

import itertools
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

Event = dict[str, Any]

_serial = itertools.count(1)


def envelope(source: str, detail_type: str, detail: Event, time: float | None = None) -> Event:
    moment = datetime.now(UTC) if time is None else datetime.fromtimestamp(time, UTC)
    return {
        "version": "0",
        "id": f"00000000-0000-4000-8000-{next(_serial):012d}",
        "detail-type": detail_type,
        "source": source,
        "account": "123456789012",
        "time": moment.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "region": "eu-west-1",
        "resources": [],
        "detail": detail,
    }


def api_call(
    name: str, request: Any = None, response: Any = None, service: str = "ec2", **detail: Any
) -> Event:
    record = {
        "eventSource": f"{service}.amazonaws.com",
        "eventName": name,
        "userIdentity": {"type": "IAMUser"},
        "requestParameters": request,
        "responseElements": response,
    }
    return envelope(f"aws.{service}", "AWS API Call via CloudTrail", record | detail)


def run_instances(*instance_ids: str, **detail: Any) -> Event:
    items = [{"instanceId": name, "blockDeviceMapping": {}} for name in instance_ids]
    return api_call("RunInstances", {}, {"instancesSet": {"items": items}}, **detail)


def create_fleet(*instance_ids: str) -> Event:
    ids = instance_ids[0] if len(instance_ids) == 1 else list(instance_ids)
    launched = {"item": {"instanceIds": {"item": ids}}} if instance_ids else ""
    reply = {"fleetId": "fleet-1", "errorSet": "", "fleetInstanceSet": launched}
    return api_call("CreateFleet", {"CreateFleetRequest": {}}, {"CreateFleetResponse": reply})


def state_change(instance_id: str, state: str = "running") -> Event:
    detail = {"instance-id": instance_id, "state": state}
    return envelope("aws.ec2", "EC2 Instance State-change Notification", detail)


def image_available(image_id: str) -> Event:
    return envelope("aws.ec2", "EC2 AMI State Change", {"ImageId": image_id, "State": "available"})


def create_nat_gateway(gateway_id: str, **detail: Any) -> Event:
    reply = {"CreateNatGatewayResponse": {"natGateway": {"natGatewayId": gateway_id}}}
    return api_call("CreateNatGateway", {}, reply, **detail)


def create_endpoint(endpoint_id: str) -> Event:
    reply = {"CreateVpcEndpointResponse": {"vpcEndpoint": {"vpcEndpointId": endpoint_id}}}
    return api_call("CreateVpcEndpoint", {}, reply)


def create_volume(volume_id: str, **detail: Any) -> Event:
    return api_call("CreateVolume", {}, {"volumeId": volume_id, "status": "creating"}, **detail)


def attach_volume(volume_id: str, instance_id: str) -> Event:
    ids = {"volumeId": volume_id, "instanceId": instance_id, "device": "/dev/sdf"}
    return api_call("AttachVolume", ids, ids | {"status": "attaching"})


def create_interface(interface_id: str, description: str = "") -> Event:
    made = {"networkInterfaceId": interface_id, "status": "pending", "description": description}
    return api_call("CreateNetworkInterface", {}, {"networkInterface": made})


def attach_interface(interface_id: str, instance_id: str) -> Event:
    request = {"networkInterfaceId": interface_id, "instanceId": instance_id, "deviceIndex": 1}
    return api_call("AttachNetworkInterface", request, {"attachmentId": "eni-attach-1"})


def create_tags(ids: Sequence[str], tags: Mapping[str, str], **detail: Any) -> Event:
    request = {
        "resourcesSet": {"items": [{"resourceId": name} for name in ids]},
        "tagSet": {"items": [{"key": key, "value": value} for key, value in tags.items()]},
    }
    return api_call("CreateTags", request, {"_return": True}, **detail)


def group_tags_changed(name: str) -> Event:
    tags = [{"resourceId": name, "resourceType": "auto-scaling-group", "key": "any"}]
    return api_call("CreateOrUpdateTags", {"tags": tags}, service="autoscaling")


def parameter_changed(name: str) -> Event:
    detail = {"operation": "Update", "name": name, "type": "String"}
    return envelope("aws.ssm", "Parameter Store Change", detail)


def task_running(arn: str) -> Event:
    detail = {"taskArn": arn, "lastStatus": "RUNNING", "desiredStatus": "RUNNING"}
    return envelope("aws.ecs", "ECS Task State Change", detail)


def database_created(arn: str, **detail: Any) -> Event:
    noun = "Cluster" if ":cluster:" in arn else "Instance"
    return api_call(f"CreateDB{noun}", {}, {f"dB{noun}Arn": arn}, "rds", **detail)


def database_tagged(arn: str) -> Event:
    return api_call("AddTagsToResource", {"resourceName": arn, "tags": []}, None, "rds")


def log_group_created(arn: str, **detail: Any) -> Event:
    *_, region, account, _, name = arn.split(":")
    where = {"awsRegion": region, "recipientAccountId": account}
    return api_call("CreateLogGroup", {"logGroupName": name}, None, "logs", **where, **detail)


def owner_tagged(arn: str) -> Event:
    service, its_type = arn.split(":")[2], arn.split(":")[5].partition("/")[0]
    detail = {"service": service, "resource-type": its_type}
    return envelope("aws.tag", "Tag Change on Resource", detail) | {"resources": [arn]}
