"""VPC endpoints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tagheir.aws import calls
from tagheir.aws.gateway import tags_from
from tagheir.aws.resources.base import Ec2Kind, latest, network_of
from tagheir.model import Ref, Resource, kinds

if TYPE_CHECKING:
    from types_boto3_ec2.type_defs import DescribeVpcEndpointsResultTypeDef, VpcEndpointTypeDef

DESCRIBE = calls.ec2_read("DescribeVpcEndpoints")


def parse_reply(
    reply: DescribeVpcEndpointsResultTypeDef, account: str, region: str
) -> list[Resource]:
    return [_endpoint(item, account, region) for item in reply.get("VpcEndpoints", [])]


def _endpoint(item: VpcEndpointTypeDef, account: str, region: str) -> Resource:
    # The API's model capitalises the states, and its replies do not.
    state, interfaces = item.get("State", "").lower(), item.get("NetworkInterfaceIds", [])
    return Resource(
        id=item["VpcEndpointId"],
        kind=kinds.ENDPOINT,
        tags=tags_from(item.get("Tags")),
        account=item.get("OwnerId") or account,
        region=region,
        children=tuple(Ref(kinds.INTERFACE, name) for name in interfaces),
        active_since=latest(item.get("CreationTimestamp")),
        # It may span several subnets, so it has only a VPC.
        attributes=network_of(item),
        ended=state in ("deleting", "deleted"),
        awaits_children=state == "pending" and len(interfaces) < len(item.get("SubnetIds", [])),
    )


API = Ec2Kind(DESCRIBE, "vpc-endpoint-id", parse_reply)
