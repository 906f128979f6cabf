"""The checks of a deployment, in the order in which an event travels."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from tagheir.aws import calls
from tagheir.aws.calls import Call
from tagheir.aws.errors import AwsError, Fault
from tagheir.aws.gateway import Aws
from tagheir.aws.kubernetes import READER_GROUP
from tagheir.aws.lazy import lazy
from tagheir.aws.memory import Memory
from tagheir.aws.state_table import WITHOUT_IT
from tagheir.aws.walk import Walk
from tagheir.events.triggers import IMAGE_RULE, SWEEP_RULE, event_patterns, rule_description
from tagheir.model import Arn, kinds
from tagheir_cli.accounts.deployment import Deployment, LogLine, read_log
from tagheir_cli.basics.terminal import counted
from tagheir_cli.doctor.finding import Check, Finding

if TYPE_CHECKING:
    from types_boto3_cloudwatch.type_defs import DatapointTypeDef
    from types_boto3_eks.type_defs import AccessEntryTypeDef
    from types_boto3_events.type_defs import DescribeRuleResponseTypeDef
    from types_boto3_lambda.type_defs import EventSourceMappingConfigurationTypeDef
    from types_boto3_sqs.type_defs import GetQueueAttributesResultTypeDef

_HOUR = 3600
_DAY = 24 * _HOUR
_BACKLOG = 1000
_REDEPLOY = "Run `cdk deploy` again; if the stack has drifted, repair it in CloudFormation."
_READ_LOG = "Read the cause with `tagheir logs --since 1d`."


def ago(seconds: float) -> str:
    unit, size = next((u, s) for u, s in (("h", _HOUR), ("min", 60), ("s", 0)) if seconds >= 2 * s)
    return f"{int(seconds / (size or 1))} {unit} ago"


@dataclass
class DeploymentChecks:
    aws: Aws
    deployment: Deployment

    def all(self) -> Iterator[tuple[str, Check]]:
        yield "rules", self._rules_check
        yield "queue", self._queue_check
        yield "dead letters", self._dead_letters_check
        yield "state table", self._state_check
        yield "errors", self._errors_check
        yield "last sweep", self._sweep_check
        for cluster in self.deployment.settings.clusters:
            yield f"cluster {cluster}", partial(self._cluster_check, cluster)
        yield "newest event", self._event_check

    @lazy
    def _queue(self) -> dict[str, str]:
        return self._attributes(self.deployment.settings.queue_url or "")

    @lazy
    def _rules(self) -> dict[str, DescribeRuleResponseTypeDef]:
        names = self.aws.items(
            Call("events", "ListRuleNamesByTarget"), "RuleNames", TargetArn=self._queue["QueueArn"]
        )
        rules: list[DescribeRuleResponseTypeDef] = [
            self.aws.call(Call("events", "DescribeRule"), Name=name) for name in names
        ]
        return {rule.get("Description", ""): rule for rule in rules}

    def _rules_check(self) -> Finding:
        expected = [*event_patterns("", ""), SWEEP_RULE]
        rules = {name: self._rules.get(rule_description(name)) for name in expected}
        states = {name: rule["State"] if rule else "MISSING" for name, rule in rules.items()}
        warnings: tuple[str, ...] = ()
        if states[IMAGE_RULE] == "MISSING":
            # A stack of an earlier release lacks it, and is otherwise sound.
            del states[IMAGE_RULE]
            warnings = (f"Images' snapshots wait for a sweep. {_REDEPLOY}",)
        if bad := [
            f"{n} is {state.lower()}" for n, state in states.items() if "ENABLED" not in state
        ]:
            return Finding(", ".join(bad), f"Enable them in EventBridge. {_REDEPLOY}")
        return Finding(f"all {len(states)} are enabled", warnings=warnings)

    def _queue_check(self) -> Finding:
        mappings: list[EventSourceMappingConfigurationTypeDef] = self.aws.call(
            Call("lambda", "ListEventSourceMappings"), FunctionName=self.deployment.function
        )["EventSourceMappings"]
        if not any(mapping.get("State") == "Enabled" for mapping in mappings):
            return Finding("the function is not reading it", "Enable the function's SQS trigger.")
        waiting = int(self._queue["ApproximateNumberOfMessages"])
        remedy = (
            "Look for Lambda throttling, then raise `concurrency`." if waiting > _BACKLOG else None
        )
        return Finding(f"{counted(waiting, 'message')} waiting", remedy)

    def _dead_letters_check(self) -> Finding:
        if "RedrivePolicy" not in self._queue:
            return Finding("the queue has no dead-letter queue", _REDEPLOY)
        arn = json.loads(self._queue["RedrivePolicy"])["deadLetterTargetArn"]
        name = parsed.resource if (parsed := Arn.parse(arn)) else arn
        url: str = self.aws.call(Call("sqs", "GetQueueUrl"), QueueName=name)["QueueUrl"]
        if dead := int(self._attributes(url)["ApproximateNumberOfMessages"]):
            redrive = f"--source-arn {arn} --destination-arn {self._queue['QueueArn']}"
            remedy = f"{_READ_LOG} Fix it, then: aws sqs start-message-move-task {redrive}"
            return Finding(counted(dead, "message"), remedy)
        return Finding("none")

    def _state_check(self) -> Finding:
        """We cannot call as the function, from its network, so this also goes by its log."""
        if not (name := self.deployment.settings.state_table):
            return Finding("the function has none", warnings=(f"{WITHOUT_IT} {_REDEPLOY}",))
        if failures := self._lines("type", "no-state", 2 * _HOUR):
            remedy = "In a VPC, add a DynamoDB gateway endpoint; otherwise deploy again."
            detail = f"the function could not use {name}: {failures[-1].fields.get('error')}"
            return Finding(detail, warnings=(f"{WITHOUT_IT} {remedy}",))
        return Finding(f"{name}; no use of it has failed in the last two hours")

    def _errors_check(self) -> Finding:
        now = self.aws.clock.now()
        points: list[DatapointTypeDef] = self.aws.call(
            Call("cloudwatch", "GetMetricStatistics"),
            Namespace="AWS/Lambda",
            MetricName="Errors",
            Dimensions=[{"Name": "FunctionName", "Value": self.deployment.function}],
            StartTime=datetime.fromtimestamp(now - _HOUR, UTC),
            EndTime=datetime.fromtimestamp(now + 60, UTC),
            Period=300,
            Statistics=["Sum"],
        )["Datapoints"]
        if crashes := int(sum(point["Sum"] for point in points)):
            return Finding(f"{counted(crashes, 'invocation')} failed in the last hour", _READ_LOG)
        if errors := self._lines("level", "ERROR", _HOUR):
            last = errors[-1].fields
            latest = ": ".join(filter(None, (last.get("message"), last.get("error"))))
            return Finding(f"{len(errors):,} in the last hour; the latest is: {latest}", _READ_LOG)
        return Finding("none in the last hour")

    def _sweep_check(self) -> Finding:
        rule = self._rules.get(rule_description(SWEEP_RULE))
        schedule = rule.get("ScheduleExpression", "") if rule else ""
        rate = re.match(r"rate\((\d+) (m|h|d)", schedule)
        period = int(rate[1]) * {"m": 60, "h": _HOUR, "d": _DAY}[rate[2]] if rate else _HOUR
        window = 3 * period
        sweeps = self._lines("type", "sweep", window) or self._lines("type", "off", window)
        if not sweeps:
            age = self.aws.clock.now() - float(self._queue["CreatedTimestamp"])
            if age < period:
                return Finding(f"none yet; the stack was first deployed {ago(max(0, age))}")
            body = """--message-body '{"action": "sweep"}'"""
            start = f"aws sqs send-message --queue-url {self.deployment.settings.queue_url} {body}"
            return Finding(f"none since {ago(window)}", f"Start one and watch the log: {start}")
        last = sweeps[-1]
        detail = f"{ago(self.aws.clock.now() - last.time)}: {last.fields['message']}"
        if not last.fields.get("complete", True):
            return Finding(f"{detail}, but it could not list everything", _READ_LOG)
        return Finding(detail)

    def _cluster_check(self, cluster: str) -> Finding:
        """We cannot sign in as the function, so this goes by its access entry and its log."""
        for line in reversed(self._lines("type", "unreadable", _HOUR)):
            if re.search(
                rf"cluster {re.escape(cluster)}[: ]", cause := line.fields.get("cause", "")
            ):
                detail, _, remedy = cause.rpartition(". ")
                return Finding(detail or cause, f"{remedy}.")
        try:
            entry: AccessEntryTypeDef = self.aws.call(
                Call("eks", "DescribeAccessEntry"),
                clusterName=cluster,
                principalArn=self.deployment.role_arn,
            )["accessEntry"]
        except AwsError as error:
            if error.fault is not Fault.NOT_FOUND:
                raise
            entry = {}
        if READER_GROUP not in entry.get("kubernetesGroups", ()):
            return Finding(f"the role has no access entry with the group {READER_GROUP}", _REDEPLOY)
        return Finding("the access entry is there, and no read failed in the last hour")

    def _event_check(self) -> Finding:
        now, newest = self.aws.clock.now(), 0.0
        # A busy account has thousands of batches a day, so look at the latest first.
        for window in (600, _HOUR, _DAY):
            batches = self._lines("type", "batch", window)
            if newest := max((line.fields.get("newest_event") or 0 for line in batches), default=0):
                break
        watching_since = max(newest + 60, float(self._queue["CreatedTimestamp"]) + 600, now - _DAY)
        for page in Walk(self.aws, [kinds.INSTANCE], None, Memory(), kinds.FIRST_LINKS):
            for instance in (lineage.resource for lineage in page):
                if watching_since < (started := instance.active_since or 0) < now - 600:
                    detail = (
                        f"{instance.id} started {ago(now - started)}, and no event has come since"
                    )
                    return Finding(detail, "Check the rules and the queue, above.")
        return Finding(ago(now - newest) if newest else "none in the last day, and none was due")

    def _attributes(self, url: str) -> dict[str, str]:
        reply: GetQueueAttributesResultTypeDef = self.aws.call(
            calls.GET_QUEUE_ATTRIBUTES, QueueUrl=url, AttributeNames=["All"]
        )
        return {str(name): value for name, value in reply["Attributes"].items()}

    def _lines(self, field: str, value: str, seconds: float) -> list[LogLine]:
        since, pattern = self.aws.clock.now() - seconds, f'{{ $.{field} = "{value}" }}'
        lines = read_log(self.aws, self.deployment.log_group, since, pattern)
        return [line for line in lines if line.fields.get(field) == value]
