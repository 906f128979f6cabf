"""The stack that StackSets puts in each member: the same construct, needing no bootstrap."""

import atexit
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from aws_cdk import (
    App,
    Aws,
    BootstraplessSynthesizer,
    CfnCondition,
    CfnParameter,
    CfnResource,
    Fn,
    Stack,
)
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns

from tagheir.aws.calls import Target
from tagheir.aws.catalog import all_calls
from tagheir.settings import DEFAULT_PARAMETER
from tagheir_cdk.construct import Tagheir
from tagheir_cdk.organization.hub import Hub
from tagheir_cdk.permissions import acknowledge_wildcard, boundary_named

ADMINISTRATOR_PARAMETER = "AdministratorAccount"
READER_ROLE = "tagheir-reader"
# What the command reads, beyond what the function does: for `doctor`, and the tag selectors.
_COMMAND_READS = """
    backup:DescribeRegionSettings backup:GetBackupSelection backup:ListBackupPlans
    backup:ListBackupSelections cloudtrail:DescribeTrails cloudtrail:GetEventSelectors
    cloudtrail:GetTrailStatus cloudwatch:GetMetricStatistics dlm:GetLifecyclePolicies
    dlm:GetLifecyclePolicy ec2:DescribeRegions events:DescribeRule events:ListRuleNamesByTarget
    lambda:ListEventSourceMappings lambda:ListFunctions organizations:DescribeEffectivePolicy
    rbin:GetRule rbin:ListRules sqs:GetQueueAttributes sqs:GetQueueUrl ssm:ListAssociations
"""


def member_template(code_hash: str, options: Mapping[str, Any], reader_region: str | None) -> str:
    """Returns its path. It is made in an app of its own, or `cdk deploy --all` would deploy it."""
    folder = tempfile.mkdtemp(prefix="tagheir-member-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    app = App(outdir=folder, auto_synth=False)
    stack = member_stack(app, code_hash, options, reader_region)
    return str(Path(app.synth().directory, stack.template_file))


def member_stack(
    app: App, code_hash: str, options: Mapping[str, Any], reader_region: str | None
) -> Stack:
    """With a `reader_region`, that Region's stack also holds the read-only role."""
    stack = Stack(
        app,
        "TagheirMember",
        description="tagheir: EC2 resources inherit their owners' tags",
        synthesizer=BootstraplessSynthesizer(),
        analytics_reporting=False,
    )
    administrator = CfnParameter(stack, ADMINISTRATOR_PARAMETER, allowed_pattern="[0-9]{12}")
    hub, options = Hub(administrator.value_as_string, code_hash), dict(options)
    if name := options.pop("permissions_boundary", None):
        iam.PermissionsBoundary.of(stack).apply(boundary_named(stack, name))
    topic = sns.Topic.from_topic_arn(stack, "Topic", hub.topic_arn)
    Tagheir(stack, "Tagheir", topic=topic, dashboard=False, _hub=hub, **options)
    if reader_region:
        parameter = options.get("parameter_name", DEFAULT_PARAMETER)
        _add_reader(stack, hub, reader_region, parameter, options.get("resources") or ())
    return stack


def _add_reader(stack: Stack, hub: Hub, region: str, parameter: str, kinds: Sequence[str]) -> None:
    role = iam.Role(
        stack, "Reader", role_name=READER_ROLE, assumed_by=iam.AccountPrincipal(hub.administrator)
    )
    reads = {call.action for call in all_calls(kinds) if call.target is Target.READ}
    role.add_to_policy(
        iam.PolicyStatement(actions=sorted({*reads, *_COMMAND_READS.split()}), resources=["*"])
    )
    acknowledge_wildcard(role, "*", "These list and describe, in every Region.")
    Hub(hub.administrator, hub.code_hash, region="*").grant_read(role)
    # CloudFormation names each Region's log group after its stack, and StackSets names the stack.
    log_groups = f"arn:{Aws.PARTITION}:logs:*:{Aws.ACCOUNT_ID}:log-group:StackSet-tagheir-*"
    role.add_to_policy(
        iam.PolicyStatement(actions=["logs:FilterLogEvents"], resources=[log_groups])
    )
    acknowledge_wildcard(role, log_groups, "tagheir's own log, in every Region.")
    # In a Region that the rollout leaves out, the command looks for a policy of the account's own.
    policies = f"arn:{Aws.PARTITION}:ssm:*:{Aws.ACCOUNT_ID}:parameter/{parameter.lstrip('/')}"
    actions = [call.action for call in all_calls() if call.target is Target.PARAMETER]
    role.add_to_policy(iam.PolicyStatement(actions=actions, resources=[policies]))
    acknowledge_wildcard(role, policies, "tagheir's own parameter, in every Region.")
    # IAM is global, so only one Region's stack may make the role.
    condition = CfnCondition(
        stack, "IsFirstRegion", expression=Fn.condition_equals(Aws.REGION, region)
    )
    for resource in role.node.find_all():
        if isinstance(resource, CfnResource):
            resource.cfn_options.condition = condition
