"""AWS's API over the simulated account, with AWS's page sizes."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from botocore import xform_name
from botocore.exceptions import ClientError

from tagheir_cli.simulator.account import ACCOUNT_ID, REGION, Account, Thing

Reply = dict[str, Any]

_ZONE = f"{REGION}a"
_PAGE_SIZES = {"i": 1000, "vol": 500, "eni": 1000}
# The account has none of these kinds, and an empty reply says so.
_ALWAYS_EMPTY = (
    "DescribeSnapshots",
    "DescribeAddresses",
    "DescribeSecurityGroups",
    "DescribeLoadBalancers",
)


def aws_error(code: str, message: str = "", status: int = 400) -> Exception:
    reply = {"Error": {"Code": code, "Message": message}}
    error: Exception = ClientError(reply | {"ResponseMetadata": {"HTTPStatusCode": status}}, "")
    return error


class Api:
    def __init__(self, account: Account) -> None:
        self.account = account

    def __call__(self, client: str, operation: str, request: Reply) -> Reply:
        if operation in _ALWAYS_EMPTY:
            return {}
        method: Callable[[Reply], Reply] = getattr(self, f"_{xform_name(operation)}")
        return method(request)

    def _describe_instances(self, request: Reply) -> Reply:
        things, rest = self._select("i", request)
        instances = [_instance(thing) for thing in things]
        return {"Reservations": [{"OwnerId": ACCOUNT_ID, "Instances": instances}], **rest}

    def _describe_volumes(self, request: Reply) -> Reply:
        things, rest = self._select("vol", request)
        return {"Volumes": [_volume(thing) for thing in things], **rest}

    def _describe_network_interfaces(self, request: Reply) -> Reply:
        things, rest = self._select("eni", request)
        return {"NetworkInterfaces": [_interface(thing) for thing in things], **rest}

    def _select(self, prefix: str, request: Reply) -> tuple[list[Thing], Reply]:
        things, ids = self.account.things, self.account.made[prefix]
        for condition in request.get("Filters", []):
            name, values = condition["Name"], _unescaped(condition["Values"])
            if name == "attachment.instance-id":
                ids = [child for v in values if v in things for child in things[v].children]
            elif name.startswith("tag:"):
                ids = [i for i in ids if i in things and things[i].tags.get(name[4:]) in values]
            else:
                ids = values
            ids = [i for i in ids if i.startswith(f"{prefix}-")]
        start = int(request.get("NextToken", 0))
        end = start + min(request.get("MaxResults", len(ids)), _PAGE_SIZES[prefix])
        page = [things[i] for i in ids[start:end] if i in things]
        return page, {"NextToken": str(end)} if end < len(ids) else {}

    def _describe_auto_scaling_groups(self, request: Reply) -> Reply:
        groups = self.account.groups
        names = [name for name in request.get("AutoScalingGroupNames", groups) if name in groups]
        for condition in request.get("Filters", []):
            key = condition["Name"].removeprefix("tag:")
            names = [name for name in names if groups[name].get(key) in condition["Values"]]
        return {
            "AutoScalingGroups": [
                {"AutoScalingGroupName": name, "Tags": _tags(groups[name], PropagateAtLaunch=True)}
                for name in names
            ]
        }

    def _describe_launch_templates(self, request: Reply) -> Reply:
        return {"LaunchTemplates": [self._template(name) for name in request["LaunchTemplateIds"]]}

    def _describe_launch_template_versions(self, request: Reply) -> Reply:
        described = self._template(request["LaunchTemplateId"])
        template = self.account.templates[request["LaunchTemplateId"]]
        specifications = [
            {"ResourceType": kind, "Tags": _tags(tags)}
            for kind, tags in template.specifications.items()
        ]
        version = {"VersionNumber": 1, "LaunchTemplateData": {"TagSpecifications": specifications}}
        return {"LaunchTemplateVersions": [described | version]}

    def _template(self, template_id: str) -> Reply:
        if (template := self.account.templates.get(template_id)) is None:
            raise aws_error("InvalidLaunchTemplateId.NotFound", f"{template_id} does not exist.")
        names = {"LaunchTemplateId": template_id, "LaunchTemplateName": template.name}
        return {**names, "Tags": _tags(template.tags)}

    def _describe_cluster(self, request: Reply) -> Reply:
        if request["name"] not in self.account.clusters:
            raise aws_error("ResourceNotFoundException", "No cluster found.", 404)
        return {"cluster": {"tags": dict(self.account.clusters[request["name"]])}}

    def _create_tags(self, request: Reply) -> Reply:
        for name in request["Resources"]:
            self.account.things[name].tags.update((t["Key"], t["Value"]) for t in request["Tags"])
        return {}

    def _delete_tags(self, request: Reply) -> Reply:
        for thing in filter(None, map(self.account.things.get, request["Resources"])):
            for tag in request["Tags"]:
                if tag["Key"] in thing.tags and tag.get("Value") in (None, thing.tags[tag["Key"]]):
                    del thing.tags[tag["Key"]]
        return {}

    def _get_parameter(self, request: Reply) -> Reply:
        if not self.account.policies:
            raise aws_error("ParameterNotFound")
        return {"Parameter": self._get_parameter_history(request)["Parameters"][-1]}

    def _get_parameter_history(self, request: Reply) -> Reply:
        versions = enumerate(self.account.policies, start=1)
        return {"Parameters": [{"Version": number, "Value": text} for number, text in versions]}

    def _send_message(self, request: Reply) -> Reply:
        self.account.outbox.append((request["MessageBody"], request["DelaySeconds"]))
        return {}

    def _get_queue_attributes(self, request: Reply) -> Reply:
        return {"Attributes": {"CreatedTimestamp": str(int(self.account.deployed_at))}}

    def _get_caller_identity(self, request: Reply) -> Reply:
        return {"Account": ACCOUNT_ID}


def _unescaped(values: list[str]) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", value) for value in values]


def _tags(tags: Mapping[str, str], **more: Any) -> list[Reply]:
    return [{"Key": key, "Value": value, **more} for key, value in tags.items()]


def _moment(thing: Thing) -> datetime:
    return datetime.fromtimestamp(thing.since, UTC)


def _instance(thing: Thing) -> Reply:
    volumes = [name for name in thing.children if name.startswith("vol-")]
    interfaces = [name for name in thing.children if name.startswith("eni-")]
    return {
        "InstanceId": thing.id,
        "InstanceType": "m7g.large",
        "Architecture": "arm64",
        "LaunchTime": _moment(thing),
        "Placement": {"AvailabilityZone": _ZONE},
        "State": {"Name": "terminated" if thing.terminated else "running"},
        "RootDeviceType": "ebs",
        "BlockDeviceMappings": [{"Ebs": {"VolumeId": name}} for name in volumes],
        "NetworkInterfaces": [{"NetworkInterfaceId": name} for name in interfaces],
        "Tags": _tags(thing.tags),
    }


def _volume(thing: Thing) -> Reply:
    device = "/dev/xvda" if thing.dies_with_instance else "/dev/sdf"
    attachment = {"InstanceId": thing.instance_id, "Device": device, "AttachTime": _moment(thing)}
    return {
        "VolumeId": thing.id,
        "Size": 20 if thing.dies_with_instance else 500,
        "AvailabilityZone": _ZONE,
        "CreateTime": _moment(thing),
        "Attachments": [attachment] if thing.instance_id else [],
        "Tags": _tags(thing.tags),
    }


def _interface(thing: Thing) -> Reply:
    attachment = {"InstanceId": thing.instance_id, "AttachTime": _moment(thing)}
    return {
        "NetworkInterfaceId": thing.id,
        "Description": thing.description,
        "AvailabilityZone": _ZONE,
        "TagSet": _tags(thing.tags),
        **({"Attachment": attachment} if thing.instance_id else {}),
    }
