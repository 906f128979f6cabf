"""NAT gateways, zonal and regional."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tagheir.aws import calls
from tagheir.aws.gateway import tags_from
from tagheir.aws.resources.base import Ec2Kind, latest, network_of
from tagheir.model import Ref, Resource, kinds

if TYPE_CHECKING:
    from types_boto3_ec2.type_defs import DescribeNatGatewaysResultTypeDef, NatGatewayTypeDef

DESCRIBE = calls.ec2_read("DescribeNatGateways")


def parse_reply(
    reply: DescribeNatGatewaysResultTypeDef, account: str, region: str
) -> list[Resource]:
    return [_gateway(item, account, region) for item in reply.get("NatGateways", [])]


def _gateway(item: NatGatewayTypeDef, account: str, region: str) -> Resource:
    children = [
        ref
        for entry in item.get("NatGatewayAddresses", [])
        if entry.get("Status") not in ("disassociating", "unassigning", "failed")
        for ref in (
            Ref.checked(kinds.INTERFACE, entry.get("NetworkInterfaceId")),
            Ref.checked(kinds.ADDRESS, entry.get("AllocationId")),
        )
        # A regional gateway's interfaces are AWS's own, and never show in the account.
        if ref and not (ref.kind == kinds.INTERFACE and item.get("AvailabilityMode") == "regional")
    ]
    return Resource(
        id=item["NatGatewayId"],
        kind=kinds.NAT_GATEWAY,
        tags=tags_from(item.get("Tags")),
        account=account,
        region=region,
        children=tuple(dict.fromkeys(children)),
        active_since=latest(item.get("CreateTime")),
        attributes=network_of(item),
        ended=item.get("State") in ("deleting", "deleted", "failed"),
        awaits_children=item.get("State") == "pending",
    )


API = Ec2Kind(DESCRIBE, "nat-gateway-id", parse_reply, filters_parameter="Filter")
