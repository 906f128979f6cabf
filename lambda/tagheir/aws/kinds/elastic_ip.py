from typing import Any

from tagheir import kinds
from tagheir.aws import calls
from tagheir.aws.gateway import tags_from
from tagheir.aws.kinds.base import Ec2Kind, Link
from tagheir.model import Resource


def parse_reply(reply: dict[str, Any]) -> list[Resource]:
    return [_address(item) for item in reply.get("Addresses", []) if item.get("AllocationId")]


def _address(item: dict[str, Any]) -> Resource:
    instance_id = item.get("InstanceId")
    return Resource(
        id=item["AllocationId"],
        kind=kinds.ADDRESS,
        tags=tags_from(item.get("Tags")),
        parent_id=instance_id or item.get("NetworkInterfaceId") or None,
        attached_to=(instance_id,) if instance_id else (),
    )


API = Ec2Kind(
    calls.DESCRIBE_ADDRESSES,
    "allocation-id",
    parse_reply,
    links=(Link(kinds.INSTANCE, "instance-id", deep_only=True),),
    # This call has no pages.
    parameters={},
)
