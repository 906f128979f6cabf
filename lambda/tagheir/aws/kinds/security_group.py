from typing import Any

from tagheir import kinds
from tagheir.aws import calls
from tagheir.aws.gateway import tags_from
from tagheir.aws.kinds.base import Ec2Kind
from tagheir.model import Resource


def parse_reply(reply: dict[str, Any]) -> list[Resource]:
    return [
        Resource(item["GroupId"], kinds.SECURITY_GROUP, tags_from(item.get("Tags")))
        for item in reply.get("SecurityGroups", [])
    ]


API = Ec2Kind(calls.DESCRIBE_SECURITY_GROUPS, "group-id", parse_reply)
