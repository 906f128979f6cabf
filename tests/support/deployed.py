"""A sound deployment in moto. What moto lacks of Lambda, EKS and CloudTrail is answered here."""

import contextlib
import io
import json
import os
import time
import uuid
from datetime import UTC, datetime
from unittest import mock

from tagheir import handler as entry_point
from tagheir.aws.pacing import Clock
from tagheir.events.triggers import SWEEP_RULE, event_patterns, rule_description
from tagheir_blueprint import function as blueprint
from tagheir_blueprint.names import Location
from tagheir_simulator import events
from tagheir_simulator.function import Context
from tests.support.drivers import SWEEP
from tests.support.moto_account import PARAMETER, client, now_iso
from tests.support.offline import ACCOUNT, REGION
from tests.support.patterns import matches

ROLE = f"arn:aws:iam::{ACCOUNT}:role/tagheir"
GROUP = "tagheir-logs"
_TIMES = ("StartTime", "EndTime")


def recorded(event, seconds_ago=600):
    """The event, with the fields that CloudTrail gives each record."""
    fields = {"eventID": str(uuid.uuid4()), "eventTime": now_iso(seconds_ago)}
    return event | {"detail": event["detail"] | fields | {"eventType": "AwsApiCall"}}


def keep_history(moto):
    """Returns the list of records that LookupEvents serves."""
    records = []

    def look_up(request):
        (wanted,) = request["LookupAttributes"]
        start, end = (request[name].strftime("%Y-%m-%dT%H:%M:%SZ") for name in _TIMES)
        named = [r for r in records if r["eventName"] == wanted["AttributeValue"]]
        found = [r for r in named if start <= r["eventTime"] <= end]
        found.sort(key=lambda record: record["eventTime"], reverse=True)
        end = int(request.get("NextToken", 0)) + 50
        page = [{"CloudTrailEvent": json.dumps(record)} for record in found[end - 50 : end]]
        return {"Events": page, **({"NextToken": str(end)} if end < len(found) else {})}

    moto.answers["cloudtrail:LookupEvents"] = look_up
    moto.answers["events:TestEventPattern"] = lambda request: {
        "Result": matches(json.loads(request["EventPattern"]), json.loads(request["Event"]))
    }
    return records


def measure(service, metric, dimension, name, value):
    point = {"MetricName": metric, "Value": value, "Timestamp": datetime.now(UTC)}
    point["Dimensions"] = [{"Name": dimension, "Value": name}]
    client("cloudwatch").put_metric_data(Namespace=f"AWS/{service}", MetricData=[point])


class Deployed:
    def __init__(self, moto):
        self.moto, self.groups, self.reserved = moto, ["tagheir"], {}
        self.environment = {"TAGHEIR_QUEUE_URL": moto.queue_url, "TAGHEIR_STATE_TABLE": "state"}
        self.environment["TAGHEIR_RELEASE"] = blueprint.release()
        self.function = {
            "FunctionName": "f",
            "Handler": "tagheir.handler.handler",
            "Role": ROLE,
            "State": "Active",
            "LastModified": "2020-01-01T00:00:00.000+0000",
            "LoggingConfig": {"LogGroup": GROUP},
            "Environment": {"Variables": self.environment},
        }
        self.dead_letters = client("sqs").create_queue(QueueName="dead")["QueueUrl"]
        self.queue_arn, dead_arn = map(_arn_of, (moto.queue_url, self.dead_letters))
        self.mapping = {
            "UUID": "m-1",
            "State": "Enabled",
            "EventSourceArn": self.queue_arn,
            "BatchSize": blueprint.BATCH_SIZE,
            "MaximumBatchingWindowInSeconds": blueprint.BATCH_WINDOW_SECONDS,
            "ScalingConfig": {"MaximumConcurrency": 2},
            "FunctionResponseTypes": ["ReportBatchItemFailures"],
        }
        self.set_queue(
            RedrivePolicy=json.dumps({"deadLetterTargetArn": dead_arn, "maxReceiveCount": 5}),
            VisibilityTimeout=str(blueprint.VISIBILITY_SECONDS),
        )
        self.statements = blueprint.queue_statements(
            Location("aws", REGION, ACCOUNT), self.queue_arn
        )
        self.admit(*self.statements)
        self.patterns = event_patterns(ROLE, PARAMETER)
        self.target = {"Id": "q", "Arn": self.queue_arn, "DeadLetterConfig": {"Arn": dead_arn}}
        for name, pattern in self.patterns.items():
            self.put_rule(name, pattern)
            self.put_target(name)
        client("events").put_rule(
            Name=SWEEP_RULE,
            Description=rule_description(SWEEP_RULE),
            ScheduleExpression="rate(1 hour)",
        )
        self.put_target(SWEEP_RULE, Input=json.dumps(SWEEP))
        client("s3").create_bucket(
            Bucket="trail", CreateBucketConfiguration={"LocationConstraint": REGION}
        )
        client("cloudtrail").create_trail(Name="trail", S3BucketName="trail")
        client("cloudtrail").start_logging(Name="trail")
        client("logs").create_log_group(logGroupName=GROUP)
        client("logs").create_log_stream(logGroupName=GROUP, logStreamName="s")
        self.history = keep_history(moto)
        moto.answers |= {
            "lambda:ListFunctions": {"Functions": [{"Handler": "x.y"}, self.function]},
            "lambda:GetFunctionConfiguration": self.function,
            "lambda:GetFunctionConcurrency": self.reserved,
            "lambda:ListEventSourceMappings": {"EventSourceMappings": [self.mapping]},
            "lambda:Invoke": self._invoke,
            "eks:DescribeAccessEntry": {"accessEntry": {"kubernetesGroups": self.groups}},
            # moto drops a target's dead-letter queue.
            "events:ListTargetsByRule": self._targets_of,
        }
        # The role's Deny.
        moto.strict.fail(
            "CreateTags", "UnauthorizedOperation", when=lambda r: "karpenter.sh/" in str(r["Tags"])
        )

    def use(self):
        """Gives every check something to go by."""
        instance = self.moto.launch(self.moto.group("web", {"Team": "web"}), bare=True)[0]
        self.handle(SWEEP, self.happened(events.run_instances(instance)))
        measure("Events", "Invocations", "RuleName", SWEEP_RULE, 1)
        return self

    def happened(self, event):
        self.history.append((event := recorded(event))["detail"])
        return event

    def set_queue(self, **attributes):
        client("sqs").set_queue_attributes(QueueUrl=self.moto.queue_url, Attributes=attributes)

    def admit(self, *statements):
        self.set_queue(Policy=json.dumps({"Statement": statements}))

    def put_rule(self, name, pattern, description=None):
        description = description or rule_description(name)
        client("events").put_rule(
            Name=name, Description=description, EventPattern=json.dumps(pattern)
        )

    def put_target(self, rule, **more):
        client("events").put_targets(Rule=rule, Targets=[self.target | more])

    def _targets_of(self, request):
        listed = client("events").list_targets_by_rule(**request)["Targets"]
        return {"Targets": [self.target | each for each in listed]}

    def _invoke(self, request):
        with self._as_the_function(), contextlib.redirect_stdout(io.StringIO()):
            reply = entry_point.handler(json.loads(request["Payload"]), Context(Clock()))
        return {"Payload": io.BytesIO(json.dumps(reply).encode())}

    def _as_the_function(self):
        return mock.patch.dict(os.environ, self.environment)

    def log(self, *lines):
        now = int(time.time() * 1000)
        texts = [line if isinstance(line, str) else json.dumps(line) for line in lines]
        entries = [{"timestamp": now, "message": text} for text in texts]
        client("logs").put_log_events(logGroupName=GROUP, logStreamName="s", logEvents=entries)

    def handle(self, *messages):
        with self._as_the_function():
            self.log("START RequestId: 1", *self.moto.run(*messages).lines, "END RequestId: 1")


def _arn_of(url):
    reply = client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])
    return reply["Attributes"]["QueueArn"]
