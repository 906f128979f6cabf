"""The alarms. docs/runbook.md has a section for each, under the same name."""

from aws_cdk import Aws, Duration
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from constructs import Construct

from tagheir.function.telemetry import NAMESPACE, SERVICE, Metric
from tagheir_cdk.queueing import Queueing

_MISSED_SWEEPS = 3


def metric(name: Metric, period: Duration, statistic: str = "Sum") -> cloudwatch.Metric:
    return cloudwatch.Metric(
        namespace=NAMESPACE,
        metric_name=name.value,
        dimensions_map={"service": SERVICE},
        statistic=statistic,
        period=period,
    )


class Alarms(Construct):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        function: lambda_.IFunction,
        queueing: Queueing,
        sweep_rate: Duration,
        topic: sns.ITopic | None,
        email: str | None,
    ) -> None:
        super().__init__(scope, construct_id)
        self.topic = topic or self._new_topic()
        if email:
            # `add_subscription` would put it in the topic's stack, which may be somebody else's.
            protocol = sns.SubscriptionProtocol.EMAIL
            sns.Subscription(self, "Email", topic=self.topic, protocol=protocol, endpoint=email)
        self.all: list[cloudwatch.Alarm] = []
        five_minutes = Duration.minutes(5)
        dead = queueing.dead_letters.metric_approximate_number_of_messages_visible()
        self._above("DeadLetters", "Messages have failed for good.", dead)
        age = queueing.queue.metric_approximate_age_of_oldest_message(period=five_minutes)
        self._above("QueueAge", "A message has waited for over 15 minutes.", age, threshold=900)
        errors = function.metric_errors(period=five_minutes)
        self._above("FunctionErrors", "The function crashed or timed out.", errors)
        # In a quiet account only sweeps report these; two of their periods keep the alarm steady.
        for name, meaning in (
            (Metric.INVALID_POLICY, "The policy in SSM is missing or invalid."),
            (Metric.DENIED, "IAM, an SCP or a tag policy is refusing writes."),
            (Metric.BRAKE, "A sweep would rewrite more resources than max_rewrites."),
            (Metric.FIGHTS, "Something keeps removing or resetting a tag that tagheir writes."),
        ):
            self._above(name.value, meaning, metric(name, sweep_rate), periods=2)
        stopped = metric(Metric.SWEEPS, sweep_rate).create_alarm(
            self,
            "SweepStopped",
            alarm_description=alarm_description("SweepStopped", "No sweep has finished lately."),
            threshold=1,
            comparison_operator=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
            evaluation_periods=_MISSED_SWEEPS,
            treat_missing_data=cloudwatch.TreatMissingData.BREACHING,
        )
        self.all.append(stopped)
        for alarm in self.all:
            alarm.add_alarm_action(actions.SnsAction(self.topic))

    def _above(
        self,
        name: str,
        meaning: str,
        watched: cloudwatch.Metric,
        threshold: int = 0,
        periods: int = 1,
    ) -> None:
        alarm = watched.create_alarm(
            self,
            name,
            alarm_description=alarm_description(name, meaning),
            threshold=threshold,
            comparison_operator=cloudwatch.ComparisonOperator.GREATER_THAN_THRESHOLD,
            evaluation_periods=periods,
            datapoints_to_alarm=1,
            treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
        )
        self.all.append(alarm)

    def _new_topic(self) -> sns.Topic:
        topic = sns.Topic(self, "Topic", enforce_ssl=True)
        # The TLS rule replaces the default policy, which is what let CloudWatch publish.
        topic.add_to_resource_policy(
            iam.PolicyStatement(
                principals=[iam.ServicePrincipal("cloudwatch.amazonaws.com")],
                actions=["sns:Publish"],
                resources=[topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Aws.ACCOUNT_ID}},
            )
        )
        return topic


def alarm_description(name: str, meaning: str) -> str:
    return f"tagheir: {meaning} See {name} in docs/runbook.md, or run `tagheir doctor`."
