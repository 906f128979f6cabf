"""Which AWS service a network interface serves, going by its type and its description."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tagheir.model import kinds

if TYPE_CHECKING:
    from types_boto3_ec2.type_defs import NetworkInterfaceTypeDef


class Service(NamedTuple):
    """Anybody can type a description, so this says only where to look, and proves nothing."""

    name: str
    interface_types: tuple[str, ...] = ()
    description_starts: tuple[str, ...] = ()
    # The kind of resource that lists such interfaces, if tagheir can follow it.
    kind: str | None = None


_SERVICES = (
    # EC2 sends the first spelling of the type, and its API model has the second.
    Service(
        "a NAT gateway",
        ("nat_gateway", "natGateway"),
        ("Interface for NAT Gateway ",),
        kinds.NAT_GATEWAY,
    ),
    Service(
        "a VPC endpoint",
        ("vpc_endpoint", "gateway_load_balancer_endpoint"),
        ("VPC Endpoint Interface ",),
        kinds.ENDPOINT,
    ),
    Service("Amazon RDS", (), ("RDSNetworkInterface",)),
    Service("AWS Lambda", ("lambda",), ("AWS Lambda VPC ENI",)),
    Service("Amazon EFS", ("efs",), ("EFS mount target ",)),
    Service(
        "Amazon ECS", (), ("arn:aws:ecs:", "arn:aws-cn:ecs:", "arn:aws-us-gov:ecs:"), kinds.TASK
    ),
    Service("the Amazon EKS control plane", (), ("Amazon EKS ",)),
    Service("Amazon ElastiCache", (), ("ElastiCache",)),
    Service("Route 53 Resolver", (), ("Route 53 Resolver",)),
    Service("a transit gateway", ("transit_gateway",), ("Network Interface for Transit Gateway",)),
)
# These have a node or a balancer for their parent, or none at all.
_ORDINARY_TYPES = (
    "interface",
    "branch",
    "trunk",
    "efa",
    "efa-only",
    "load_balancer",
    "network_load_balancer",
    "gateway_load_balancer",
)


def service_of(item: NetworkInterfaceTypeDef) -> Service | None:
    its_type, description = item.get("InterfaceType", "interface"), item.get("Description") or ""
    by_type = (service for service in _SERVICES if its_type in service.interface_types)
    by_text = (
        service for service in _SERVICES if description.startswith(service.description_starts)
    )
    unlisted = None if its_type in _ORDINARY_TYPES else Service(f"the service behind {its_type}")
    return next(by_type, None) or next(by_text, unlisted)
