"""The queue, its dead-letter queue, and the rules that feed it."""

from aws_cdk import Duration
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from tagheir.events.triggers import SWEEP_RULE, event_patterns, rule_description

TIMEOUT_SECONDS = 300
BATCH_SIZE = 500
BATCH_WINDOW_SECONDS = 10


class Queueing(Construct):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        role_arn: str,
        parameter: str,
        sweep_rate: Duration,
    ) -> None:
        super().__init__(scope, construct_id)
        # EventBridge cannot send to a queue under the aws/sqs KMS key; SQS's own key works.
        self.dead_letters = sqs.Queue(
            self,
            "DeadLetters",
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=True,
            retention_period=Duration.days(14),
        )
        # Sweeps take this queue's creation time for the deployment's, so it must never be replaced.
        self.queue = sqs.Queue(
            self,
            "Events",
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=True,
            visibility_timeout=Duration.seconds(6 * TIMEOUT_SECONDS + BATCH_WINDOW_SECONDS),
            dead_letter_queue=sqs.DeadLetterQueue(queue=self.dead_letters, max_receive_count=5),
        )
        self.rules = [
            events.Rule(
                self,
                name,
                description=rule_description(name),
                event_pattern=events.EventPattern(
                    source=pattern["source"],
                    detail_type=pattern["detail-type"],
                    detail=pattern["detail"],
                ),
                targets=[self._target(None)],
            )
            for name, pattern in event_patterns(role_arn, parameter).items()
        ]
        self.rules.append(
            events.Rule(
                self,
                SWEEP_RULE,
                description=rule_description(SWEEP_RULE),
                schedule=events.Schedule.rate(sweep_rate),
                targets=[self._target(events.RuleTargetInput.from_object({"action": "sweep"}))],
            )
        )

    def _target(self, message: events.RuleTargetInput | None) -> targets.SqsQueue:
        return targets.SqsQueue(self.queue, message=message, dead_letter_queue=self.dead_letters)
