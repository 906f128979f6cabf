"""Security groups."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tagheir.aws import calls
from tagheir.aws.gateway import tags_from
from tagheir.aws.resources.base import Ec2Kind, network_of
from tagheir.model import Resource, kinds

if TYPE_CHECKING:
    from types_boto3_ec2.type_defs import DescribeSecurityGroupsResultTypeDef

DESCRIBE = calls.ec2_read("DescribeSecurityGroups")


def parse_reply(
    reply: DescribeSecurityGroupsResultTypeDef, account: str, region: str
) -> list[Resource]:
    return [
        Resource(
            item["GroupId"],
            kinds.SECURITY_GROUP,
            tags_from(item.get("Tags")),
            item.get("OwnerId") or account,
            region,
            attributes=network_of(item),
        )
        for item in reply.get("SecurityGroups", [])
    ]


API = Ec2Kind(DESCRIBE, "group-id", parse_reply)
