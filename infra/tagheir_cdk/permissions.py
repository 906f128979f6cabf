"""The function's permissions, built from the one list of calls that it makes."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from aws_cdk import Acknowledgment, Aws, Stack, Validations
from aws_cdk import aws_iam as iam
from constructs import Construct

from tagheir.aws.calls import Call, Target
from tagheir.aws.catalog import all_calls
from tagheir.model.kinds import KINDS, in_order
from tagheir.tags.marker import MARKER_KEY
from tagheir.tags.protected import PROTECTED_KEYS, PROTECTED_PREFIXES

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


def parameter_arn(name: str) -> str:
    return arn("ssm", f"parameter/{name.removeprefix('/')}")


def boundary_named(scope: Construct, name_or_arn: str) -> iam.IManagedPolicy:
    in_this_account = f"arn:{Aws.PARTITION}:iam::{Aws.ACCOUNT_ID}:policy/{name_or_arn}"
    whole = name_or_arn if name_or_arn.startswith("arn:") else in_this_account
    return iam.ManagedPolicy.from_managed_policy_arn(scope, "Boundary", whole)


def statements(
    parameter: str | None, queue_arn: str, table_arn: str, read_only: bool, kinds: Collection[str]
) -> Iterator[iam.PolicyStatement]:
    def resources_for(call: Call) -> tuple[str, ...]:
        if call.target in _TAG_TARGETS:
            return tuple(_taggable(call.service, kinds))
        own = {
            Target.PARAMETER: parameter_arn(parameter or ""),
            Target.QUEUE: queue_arn,
            Target.STATE_TABLE: table_arn,
        }
        return (own.get(call.target) or readable(call),)

    grants: dict[tuple[Target, tuple[str, ...]], set[str]] = defaultdict(set)
    grants[Target.QUEUE, (queue_arn,)].update(_POLLING_ACTIONS)
    # Only a stack that uses tables may read any, which tables.py sees to.
    withheld = (
        Target.NEEDS_NO_PERMISSION,
        Target.POLICY_TABLES,
        *(_TAG_TARGETS if read_only else ()),
        *(() if parameter else (Target.PARAMETER,)),
    )
    for call in all_calls(kinds):
        if call.target not in withheld and resources_for(call):
            grants[call.target, resources_for(call)].add(call.action)
    for (target, resources), actions in grants.items():
        yield iam.PolicyStatement(
            actions=sorted(actions), resources=list(resources), conditions=_CONDITIONS.get(target)
        )
    protected = [*PROTECTED_KEYS, *(f"{prefix}*" for prefix in PROTECTED_PREFIXES)]
    yield iam.PolicyStatement(
        sid="NeverProtectedKeys",
        effect=iam.Effect.DENY,
        actions=sorted({call.action for call in all_calls(kinds) if call.target in _TAG_TARGETS}),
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
    owners = [readable(call) for call in all_calls(KINDS) if call.resource]
    reasons = {
        "*": "Describe calls, and Lambda's own calls to join a VPC, take no resource in IAM.",
        **dict.fromkeys(sorted(taggable), "Tagging resources that do not exist yet is the job."),
        **dict.fromkeys(owners, "Any such owner here may own a resource; read-only."),
    }
    for resource, reason in reasons.items():
        acknowledge_wildcard(role, resource, reason)


def acknowledge_wildcard(role: Construct, resource: str, reason: str) -> None:
    """cdk-nag names a finding by its resource, with each reference written as <NAME>."""
    resolved = Stack.of(role).resolve(resource)
    parts = resolved["Fn::Join"][1] if isinstance(resolved, dict) else [resolved]
    text = "".join(
        part if isinstance(part, str) else f"<{part.get('Ref') or '.'.join(part['Fn::GetAtt'])}>"
        for part in parts
    )
    finding = f"AwsSolutions-IAM5[Resource::{text}]"
    Validations.of(role).acknowledge(Acknowledgment(id=finding, reason=reason))


def readable(call: Call) -> str:
    return arn(call.service, call.resource) if call.resource else "*"


def _taggable(service: str, kinds: Collection[str] = KINDS) -> list[str]:
    return [
        arn(service, f"{KINDS[name].arn_prefix}*", KINDS[name].account_in_arn)
        for name in in_order(kinds)
        if KINDS[name].service == service
    ]
