from typing import Any

from tagheir import conventions, kinds
from tagheir.aws import calls
from tagheir.aws.gateway import tags_from
from tagheir.aws.kinds.base import WITH_MANAGED, Ec2Kind, Link, id_of_kind, latest, present
from tagheir.model import Resource, Tags

_CNI_DESCRIPTION = "aws-K8S-"
_BALANCER_DESCRIPTION = "ELB "
_BALANCER_ID = "loadbalancer/"


def parse_reply(reply: dict[str, Any]) -> list[Resource]:
    return [_interface(item) for item in reply.get("NetworkInterfaces", [])]


def _interface(item: dict[str, Any]) -> Resource:
    tags = tags_from(item.get("TagSet"))
    attachment = item.get("Attachment") or {}
    owners = {attachment.get("InstanceOwnerId"), item.get("OwnerId")} - {None}
    # An instance in another account is never going to be visible here.
    ours = len(owners) < 2 and attachment.get("Status") != "detached"
    instance_id = attachment.get("InstanceId") if ours else None
    return Resource(
        id=item["NetworkInterfaceId"],
        kind=kinds.INTERFACE,
        tags=tags,
        parent_id=instance_id or _named_parent(tags, item.get("Description") or ""),
        attached_to=(instance_id,) if instance_id else (),
        active_since=latest(attachment.get("AttachTime")),
        facts=present({"zone": item.get("AvailabilityZone")}),
    )


def _named_parent(tags: Tags, description: str) -> str | None:
    """CNI interfaces name their instance before they are attached; branches never are."""
    if description.startswith(_BALANCER_DESCRIPTION):
        name = description.removeprefix(_BALANCER_DESCRIPTION)
        return id_of_kind(_BALANCER_ID + name, kinds.LOAD_BALANCER)
    tagged = id_of_kind(tags.get(conventions.CNI_INSTANCE_TAG), kinds.INSTANCE)
    if not tagged and description.startswith(_CNI_DESCRIPTION):
        return id_of_kind(description.removeprefix(_CNI_DESCRIPTION), kinds.INSTANCE)
    return tagged


def _if_node(instance: Resource) -> str | None:
    return instance.id if conventions.cluster_name(instance) else None


def _description_for(balancer: Resource) -> str:
    return _BALANCER_DESCRIPTION + balancer.id.removeprefix(_BALANCER_ID)


API = Ec2Kind(
    calls.DESCRIBE_INTERFACES,
    "network-interface-id",
    parse_reply,
    links=(
        Link(kinds.INSTANCE, "attachment.instance-id"),
        Link(kinds.INSTANCE, f"tag:{conventions.CNI_INSTANCE_TAG}", _if_node, deep_only=True),
        Link(kinds.LOAD_BALANCER, "description", _description_for),
    ),
    parameters=WITH_MANAGED,
)
