"""Puts a policy in SSM without making the parameter CloudFormation's.

An AWS::SSM::Parameter is written back over the user's edits whenever a stack tag changes.
"""

import base64
from pathlib import Path

from aws_cdk import Annotations, Aws, CustomResource, Duration, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from tagheir.policy import PolicyError, check_fits_ssm, starter_text
from tagheir.policy.files import PolicyFile, load_policy_file
from tagheir.policy.text import SSM_STANDARD_LIMIT
from tagheir_cdk.permissions import parameter_arn
from tagheir_cdk.queueing import Queueing
from tagheir_cdk.runtime import RUNTIME, role_with_logs
from tagheir_cdk.tables import TableBucket

_PARAMETER_ACTIONS = ["ssm:DeleteParameter", "ssm:GetParameterHistory", "ssm:PutParameter"]
# How long a change to a queue's policy may take to act.
_QUEUE_POLICY_SECONDS = 60


class PolicyParameter(Construct):
    """Sets the policy once the rules can deliver its change, which starts the first sweep."""

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        name: str,
        file: PolicyFile | None,
        retention: logs.RetentionDays,
        queueing: Queueing,
        tables: TableBucket | None,
    ) -> None:
        super().__init__(scope, construct_id)
        text = starter_text() if file is None else file.text
        if len(text) > SSM_STANDARD_LIMIT:
            Annotations.of(self).add_warning_v2(
                "tagheir:advanced-parameter",
                f"The policy is over {SSM_STANDARD_LIMIT} characters, so {name} becomes an "
                "Advanced parameter, which is billed and cannot go back to Standard.",
            )
        role, log_group = role_with_logs(self, retention, RemovalPolicy.DESTROY)
        role.add_to_policy(
            iam.PolicyStatement(actions=_PARAMETER_ACTIONS, resources=[parameter_arn(name)])
        )
        # Only the stack's status tells a rollback from a deploy.
        role.add_to_policy(
            iam.PolicyStatement(actions=["cloudformation:DescribeStacks"], resources=[Aws.STACK_ID])
        )
        source = Path(__file__).with_name("seed_function.py").read_text(encoding="utf-8")
        function = lambda_.Function(
            self,
            "Function",
            description="Sets tagheir's policy during a deploy",
            runtime=RUNTIME,
            architecture=lambda_.Architecture.ARM_64,
            handler="index.handler",
            code=lambda_.Code.from_inline(source),
            # Enough to compare two versions of the largest table.
            memory_size=512 if tables else None,
            timeout=Duration.minutes(2),
            role=role,
            log_group=log_group,
        )
        # EventBridge does not retry a refused delivery, so no rule may go live any earlier.
        pause = CustomResource(
            self,
            "QueuePolicyPause",
            resource_type="Custom::TagheirPause",
            service_token=function.function_arn,
            service_timeout=Duration.minutes(5),
            properties={"PauseSeconds": _QUEUE_POLICY_SECONDS},
        )
        pause.node.add_dependency(queueing.queue, queueing.dead_letters)
        for rule in queueing.rules:
            rule.node.add_dependency(pause)
        copying = {}
        if tables and file and file.files:
            copying = {
                "Bucket": tables.bucket.bucket_name,
                "Tables": tables.copies(role, file.files),
            }
        value = CustomResource(
            self,
            "Value",
            resource_type="Custom::TagheirPolicy",
            service_token=function.function_arn,
            service_timeout=Duration.minutes(5),
            properties={
                "Name": name,
                # Encoded, so that neither CDK nor CloudFormation reads anything into the text.
                "Policy": base64.b64encode(text.encode()).decode(),
                "Overwrite": "false" if file is None else "true",
                **copying,
            },
        )
        value.node.add_dependency(*queueing.rules)
        # Says how the tables differ from those that were live.
        self.table_changes = value.get_att_string("TableChanges") if copying else None


def valid_policy_file(path: str | Path) -> PolicyFile:
    try:
        file = load_policy_file(path)
        check_fits_ssm(file.text)
    except PolicyError as error:
        raise ValueError(f"policy {path}: {error}") from None
    return file
