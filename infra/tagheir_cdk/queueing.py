"""The queue, its dead-letter queue, and the rules that feed it."""

import json
import re
from collections.abc import Collection
from functools import cached_property
from typing import Any

from aws_cdk import Duration
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from tagheir.events.triggers import SWEEP_RULE, TRANSFORMS, event_patterns, rule_description
from tagheir_blueprint import function
from tagheir_cdk.permissions import HERE


class Queueing(Construct):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        role_arn: str,
        parameter: str,
        sweep_rate: Duration,
        kinds: Collection[str],
    ) -> None:
        super().__init__(scope, construct_id)
        # EventBridge cannot send to a queue under the aws/sqs KMS key; SQS's own key works.
        self.dead_letters = sqs.Queue(
            self,
            "DeadLetters",
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            retention_period=Duration.seconds(function.DEAD_LETTER_SECONDS),
        )
        # Sweeps take this queue's creation time for the deployment's, so it must never be replaced.
        self.queue = sqs.Queue(
            self,
            "Events",
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            visibility_timeout=Duration.seconds(function.VISIBILITY_SECONDS),
            dead_letter_queue=sqs.DeadLetterQueue(
                queue=self.dead_letters, max_receive_count=function.MAX_RECEIVES
            ),
        )
        for queue in (self.queue, self.dead_letters):
            for statement in function.queue_statements(HERE, queue.queue_arn):
                queue.add_to_resource_policy(iam.PolicyStatement.from_json(statement))
        self.rules = [
            events.Rule(
                self,
                name,
                description=rule_description(name),
                event_pattern=as_pattern(pattern),
                targets=[self._target(_transformed(name))],
            )
            for name, pattern in event_patterns(role_arn, parameter, kinds).items()
        ]
        self.rules.append(
            events.Rule(
                self,
                SWEEP_RULE,
                description=rule_description(SWEEP_RULE),
                schedule=events.Schedule.rate(sweep_rate),
                targets=[self._target(events.RuleTargetInput.from_object(function.SWEEP_MESSAGE))],
            )
        )

    def _target(self, message: events.RuleTargetInput | None) -> targets.SqsQueue:
        queue, dead_letters = self._without_grants
        return targets.SqsQueue(queue, message=message, dead_letter_queue=dead_letters)

    @cached_property
    def _without_grants(self) -> list[sqs.IQueue]:
        """Given the queues themselves, the CDK would name each rule in their policies."""
        return [
            sqs.Queue.from_queue_arn(self, f"{queue.node.id}Target", queue.queue_arn)
            for queue in (self.queue, self.dead_letters)
        ]


def _transformed(rule: str) -> events.RuleTargetInput | None:
    if (transform := TRANSFORMS.get(rule)) is None:
        return None
    fields = {name: events.EventField.from_path(path) for name, path in transform.paths.items()}
    filled = re.sub(r"<([\w-]+)>", lambda found: fields[found[1]], transform.template)
    return events.RuleTargetInput.from_object(json.loads(filled))


def as_pattern(pattern: dict[str, Any]) -> events.EventPattern:
    return events.EventPattern(
        source=pattern["source"], detail_type=pattern["detail-type"], detail=pattern["detail"]
    )
