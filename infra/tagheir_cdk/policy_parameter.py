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

from tagheir.policy import PolicyError, check_fits_ssm, parse_policy, read_policy_file, starter_text
from tagheir.policy.text import SSM_STANDARD_LIMIT
from tagheir_cdk.permissions import parameter_arn
from tagheir_cdk.queueing import Queueing
from tagheir_cdk.runtime import RUNTIME, role_with_logs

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
        file: str | Path | None,
        retention: logs.RetentionDays,
        queueing: Queueing,
    ) -> None:
        super().__init__(scope, construct_id)
        text = starter_text() if file is None else _valid_text(file)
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
            },
        )
        value.node.add_dependency(*queueing.rules)


def _valid_text(file: str | Path) -> str:
    try:
        text = read_policy_file(file)
        parse_policy(text)
        check_fits_ssm(text)
    except PolicyError as error:
        raise ValueError(f"policy {file}: {error}") from None
    return text
