"""The function behind the custom resources, which runs only during a deploy."""

from pathlib import Path
from typing import Any

from aws_cdk import CustomResource, Duration, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from tagheir_cdk.queueing import Queueing
from tagheir_cdk.runtime import RUNTIME, role_and_log

# How long a change to a queue's policy may take to act.
_QUEUE_POLICY_SECONDS = 60


class DeployHelper(Construct):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        retention: logs.RetentionDays,
        handles_files: bool = False,
        minutes: int = 2,
    ) -> None:
        super().__init__(scope, construct_id)
        self._minutes = minutes
        self.role, log_group = role_and_log(self, retention, RemovalPolicy.DESTROY)
        log_group.grant_write(self.role)
        source = Path(__file__).with_name("seed_function.py").read_text(encoding="utf-8")
        self._function = lambda_.Function(
            self,
            "Function",
            description="Sets tagheir up during a deploy",
            runtime=RUNTIME,
            architecture=lambda_.Architecture.ARM_64,
            handler="index.handler",
            code=lambda_.Code.from_inline(source),
            # Enough to compare two versions of the largest table.
            memory_size=512 if handles_files else None,
            timeout=Duration.minutes(minutes),
            role=self.role,
            log_group=log_group,
        )

    def allow(self, actions: list[str], resource: str) -> None:
        self.role.add_to_policy(iam.PolicyStatement(actions=actions, resources=[resource]))

    def step(self, name: str, resource_type: str, properties: dict[str, Any]) -> CustomResource:
        return CustomResource(
            self,
            name,
            resource_type=f"Custom::Tagheir{resource_type}",
            service_token=self._function.function_arn,
            service_timeout=Duration.minutes(self._minutes + 3),
            properties=properties,
        )

    def delay_rules(self, queueing: Queueing) -> None:
        """EventBridge does not retry a refused delivery, so no rule may go live any earlier."""
        pause = self.step("QueuePolicyPause", "Pause", {"PauseSeconds": _QUEUE_POLICY_SECONDS})
        pause.node.add_dependency(queueing.queue, queueing.dead_letters)
        for rule in queueing.rules:
            rule.node.add_dependency(pause)
