"""The function's permissions, built from the one list of calls that it makes."""

from collections import defaultdict
from collections.abc import Iterator

from aws_cdk import Acknowledgment, Aws, Validations
from aws_cdk import aws_iam as iam

from tagheir.aws.calls import CALLS, Target
from tagheir.kinds import KINDS
from tagheir.marker import MARKER_KEY
from tagheir.protected import PROTECTED_KEYS, PROTECTED_PREFIXES

_TAG_TARGETS = (Target.ADD_TAGS, Target.REMOVE_TAGS)
_CONDITIONS = {
    # DeleteTags with no keys deletes every tag, so it has to name some.
    Target.REMOVE_TAGS: {"Null": {"aws:TagKeys": "false", f"aws:ResourceTag/{MARKER_KEY}": "false"}}
}
# What Lambda itself does with the role: to read the queue, and to attach the function to a VPC.
_POLLING_ACTIONS = ("sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage")
_VPC_ACTIONS = (
    "ec2:AssignPrivateIpAddresses",
    "ec2:CreateNetworkInterface",
    "ec2:DeleteNetworkInterface",
    "ec2:DescribeSubnets",
    "ec2:UnassignPrivateIpAddresses",
)


def arn(service: str, resource: str, with_account: bool = True) -> str:
    account = Aws.ACCOUNT_ID if with_account else ""
    return f"arn:{Aws.PARTITION}:{service}:{Aws.REGION}:{account}:{resource}"


_EKS = {
    Target.EKS_CLUSTERS: arn("eks", "cluster/*"),
    Target.EKS_NODEGROUPS: arn("eks", "nodegroup/*"),
}


def parameter_arn(name: str) -> str:
    return arn("ssm", f"parameter/{name.removeprefix('/')}")


def statements(parameter: str, queue_arn: str, read_only: bool) -> Iterator[iam.PolicyStatement]:
    grants = defaultdict(set, {(Target.QUEUE, "sqs"): set(_POLLING_ACTIONS)})
    for call in CALLS:
        if not (read_only and call.target in _TAG_TARGETS):
            grants[call.target, call.service].add(call.action)
    for (target, service), actions in grants.items():
        resources = {
            Target.ANYTHING: ["*"],
            **{eks_target: [resource] for eks_target, resource in _EKS.items()},
            Target.PARAMETER: [parameter_arn(parameter)],
            Target.QUEUE: [queue_arn],
            **dict.fromkeys(_TAG_TARGETS, _taggable(service)),
        }[target]
        yield iam.PolicyStatement(
            actions=sorted(actions), resources=resources, conditions=_CONDITIONS.get(target)
        )
    protected = [*PROTECTED_KEYS, *(f"{prefix}*" for prefix in PROTECTED_PREFIXES)]
    yield iam.PolicyStatement(
        sid="NeverProtectedKeys",
        effect=iam.Effect.DENY,
        actions=sorted({call.action for call in CALLS if call.target in _TAG_TARGETS}),
        resources=["*"],
        conditions={"ForAnyValue:StringLike": {"aws:TagKeys": protected}},
    )


def vpc_statements() -> Iterator[iam.PolicyStatement]:
    yield iam.PolicyStatement(actions=list(_VPC_ACTIONS), resources=["*"])
    # The key is set on calls made by the function's code, and not on Lambda's own.
    yield iam.PolicyStatement(
        sid="NetworkCallsAreLambdasOnly",
        effect=iam.Effect.DENY,
        actions=list(_VPC_ACTIONS),
        resources=["*"],
        conditions={"Null": {"lambda:SourceFunctionArn": "false"}},
    )


def acknowledge_wildcards(role: iam.Role) -> None:
    """Gives cdk-nag, in whatever app runs it, the reason for each wildcard."""
    taggable = [
        name for service in {k.service for k in KINDS.values()} for name in _taggable(service)
    ]
    reasons = {
        "*": "Describe calls, and Lambda's own calls to join a VPC, take no resource in IAM.",
        **dict.fromkeys(sorted(taggable), "Tagging resources that do not exist yet is the job."),
        **dict.fromkeys(_EKS.values(), "Any cluster or node group here may own a node; read-only."),
    }
    for resource, reason in reasons.items():
        for token, name in (
            (Aws.PARTITION, "Partition"),
            (Aws.REGION, "Region"),
            (Aws.ACCOUNT_ID, "AccountId"),
        ):
            resource = resource.replace(token, f"<AWS::{name}>")
        finding = f"AwsSolutions-IAM5[Resource::{resource}]"
        Validations.of(role).acknowledge(Acknowledgment(id=finding, reason=reason))


def _taggable(service: str) -> list[str]:
    return [
        arn(service, f"{kind.arn_type or name}/*", kind.account_in_arn)
        for name, kind in KINDS.items()
        if kind.service == service
    ]
