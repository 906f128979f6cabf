"""The one list of API calls that the function makes. The stack builds the role from it."""

from dataclasses import dataclass
from enum import Enum, auto


class Target(Enum):
    """What a call's permission is scoped to."""

    # Describe calls take no resource in IAM.
    ANYTHING = auto()
    ADD_TAGS = auto()
    REMOVE_TAGS = auto()
    EKS_CLUSTERS = auto()
    EKS_NODEGROUPS = auto()
    PARAMETER = auto()
    QUEUE = auto()


@dataclass(frozen=True)
class Bucket:
    """One of AWS's token buckets, which the whole account shares in each Region."""

    name: str
    size: int
    refill_per_second: float


@dataclass(frozen=True)
class Call:
    client: str
    operation: str
    target: Target = Target.ANYTHING
    bucket: Bucket | None = None

    @property
    def service(self) -> str:
        return "elasticloadbalancing" if self.client in ("elb", "elbv2") else self.client

    @property
    def action(self) -> str:
        return f"{self.service}:{self.operation}"


def _describe(operation: str) -> Call:
    return Call("ec2", operation, bucket=Bucket(operation, 100, 20))


_ELB_READS = Bucket("elb reads", 40, 10)
_ELB_WRITES = Bucket("elb writes", 20, 3)

DESCRIBE_INSTANCES = _describe("DescribeInstances")
DESCRIBE_VOLUMES = _describe("DescribeVolumes")
DESCRIBE_INTERFACES = _describe("DescribeNetworkInterfaces")
DESCRIBE_SNAPSHOTS = _describe("DescribeSnapshots")
DESCRIBE_ADDRESSES = _describe("DescribeAddresses")
DESCRIBE_SECURITY_GROUPS = _describe("DescribeSecurityGroups")
DESCRIBE_TEMPLATES = _describe("DescribeLaunchTemplates")
DESCRIBE_TEMPLATE_VERSIONS = _describe("DescribeLaunchTemplateVersions")
CREATE_TAGS = Call("ec2", "CreateTags", Target.ADD_TAGS, Bucket("CreateTags", 100, 10))
DELETE_TAGS = Call("ec2", "DeleteTags", Target.REMOVE_TAGS, Bucket("DeleteTags", 100, 10))

DESCRIBE_GROUPS = Call("autoscaling", "DescribeAutoScalingGroups")

DESCRIBE_CLUSTER = Call("eks", "DescribeCluster", Target.EKS_CLUSTERS)
DESCRIBE_NODEGROUP = Call("eks", "DescribeNodegroup", Target.EKS_NODEGROUPS)

DESCRIBE_CLASSIC_BALANCERS = Call("elb", "DescribeLoadBalancers", bucket=_ELB_READS)
DESCRIBE_CLASSIC_TAGS = Call("elb", "DescribeTags", bucket=_ELB_READS)
ADD_CLASSIC_TAGS = Call("elb", "AddTags", Target.ADD_TAGS, _ELB_WRITES)
REMOVE_CLASSIC_TAGS = Call("elb", "RemoveTags", Target.REMOVE_TAGS, _ELB_WRITES)
DESCRIBE_BALANCERS = Call("elbv2", "DescribeLoadBalancers", bucket=_ELB_READS)
DESCRIBE_BALANCER_TAGS = Call("elbv2", "DescribeTags", bucket=_ELB_READS)
ADD_BALANCER_TAGS = Call("elbv2", "AddTags", Target.ADD_TAGS, _ELB_WRITES)
REMOVE_BALANCER_TAGS = Call("elbv2", "RemoveTags", Target.REMOVE_TAGS, _ELB_WRITES)

GET_PARAMETER = Call("ssm", "GetParameter", Target.PARAMETER)
GET_PARAMETER_HISTORY = Call("ssm", "GetParameterHistory", Target.PARAMETER)

SEND_MESSAGE = Call("sqs", "SendMessage", Target.QUEUE)
GET_QUEUE_ATTRIBUTES = Call("sqs", "GetQueueAttributes", Target.QUEUE)

CALLS = tuple(value for value in list(vars().values()) if isinstance(value, Call))

# Needs no permission, and is made only where no Lambda context names the account.
GET_CALLER_IDENTITY = Call("sts", "GetCallerIdentity")
