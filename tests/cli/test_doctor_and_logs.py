import json
import time
from datetime import UTC, datetime

import pytest

from tagheir.aws.pacing import Clock
from tagheir.events.triggers import SWEEP_RULE, event_patterns, rule_description
from tagheir_simulator import events
from tests.support.drivers import SWEEP
from tests.support.moto_account import PARAMETER, client
from tests.support.offline import ACCOUNT

ROLE = f"arn:aws:iam::{ACCOUNT}:role/tagheir"
GROUP = "tagheir-logs"


class Deployed:
    """The stack's resources in moto. Calls about Lambda and EKS access are answered here."""

    def __init__(self, moto):
        self.moto, self.trigger_state, self.groups = moto, "Enabled", ["tagheir"]
        self.environment = {"TAGHEIR_QUEUE_URL": moto.queue_url, "TAGHEIR_CLUSTERS": "prod"}
        self.environment["TAGHEIR_STATE_TABLE"] = "state"
        self.dead_letters = client("sqs").create_queue(QueueName="dead")["QueueUrl"]
        redrive = {"deadLetterTargetArn": self.arn_of(self.dead_letters), "maxReceiveCount": 5}
        client("sqs").set_queue_attributes(
            QueueUrl=moto.queue_url, Attributes={"RedrivePolicy": json.dumps(redrive)}
        )
        shapes = {
            n: {"EventPattern": json.dumps(p)} for n, p in event_patterns(ROLE, PARAMETER).items()
        }
        for name, shape in (shapes | {SWEEP_RULE: {"ScheduleExpression": "rate(1 hour)"}}).items():
            client("events").put_rule(Name=name, Description=rule_description(name), **shape)
            client("events").put_targets(
                Rule=name, Targets=[{"Id": "q", "Arn": self.arn_of(moto.queue_url)}]
            )
        client("s3").create_bucket(
            Bucket="trail", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"}
        )
        client("cloudtrail").create_trail(Name="trail", S3BucketName="trail")
        client("cloudtrail").start_logging(Name="trail")
        client("logs").create_log_group(logGroupName=GROUP)
        client("logs").create_log_stream(logGroupName=GROUP, logStreamName="s")
        self._forward, moto.strict.backend = moto.strict.backend, self._answer

    def arn_of(self, url):
        return client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])[
            "Attributes"
        ]["QueueArn"]

    def _answer(self, name, operation, request):
        function = {"FunctionName": "f", "Handler": "tagheir.handler.handler", "Role": ROLE}
        function |= {
            "LoggingConfig": {"LogGroup": GROUP},
            "Environment": {"Variables": self.environment},
        }
        answers = {
            "ListFunctions": {"Functions": [{"FunctionName": "other", "Handler": "x.y"}, function]},
            "ListEventSourceMappings": {"EventSourceMappings": [{"State": self.trigger_state}]},
            "DescribeAccessEntry": {"accessEntry": {"kubernetesGroups": self.groups}},
        }
        return answers.get(operation) or self._forward(name, operation, request)

    def log(self, *lines):
        now = int(time.time() * 1000)
        texts = [line if isinstance(line, str) else json.dumps(line) for line in lines]
        entries = [{"timestamp": now, "message": text} for text in texts]
        client("logs").put_log_events(logGroupName=GROUP, logStreamName="s", logEvents=entries)

    def handle(self, *messages):
        self.log("START RequestId: 1", *self.moto.run(*messages).lines, "END RequestId: 1")


@pytest.fixture
def deployed(moto):
    return Deployed(moto)


def failures(cli):
    checks = cli.json("doctor", expect=1)["checks"]
    return {
        check["name"]: f"{check['detail']} {check['remedy']}" for check in checks if not check["ok"]
    }


def crash():
    point = {
        "MetricName": "Errors",
        "Dimensions": [{"Name": "FunctionName", "Value": "f"}],
        "Value": 1,
    }
    point["Timestamp"] = datetime.now(UTC)
    client("cloudwatch").put_metric_data(Namespace="AWS/Lambda", MetricData=[point])


def test_a_healthy_deployment_passes_every_check(moto, cli, deployed):
    deployed.handle(SWEEP, events.state_change(moto.launch()[0]))
    lines = cli("doctor").stdout.splitlines()
    checks = "function, policy, trail, selectors, rules, queue, dead letters, state table, errors"
    checks += ", last sweep, cluster prod, newest event"
    assert [line.split(":")[0] for line in lines] == [f"ok   {c}" for c in checks.split(", ")]
    assert lines[-1].endswith(" s ago")


READ_ONLY_TRAIL = [{"ReadWriteType": "ReadOnly", "IncludeManagementEvents": True}]
FORBIDDEN = {
    "type": "unreadable",
    "cause": "cluster prod: it forbids the read (403). Apply rbac.yaml",
}
TROUBLES = {
    "stopped trail": (
        "trail",
        "create_trail",
        lambda d: client("cloudtrail").stop_logging(Name="trail"),
    ),
    "read-only trail": (
        "trail",
        "create_trail",
        lambda d: client("cloudtrail").put_event_selectors(
            TrailName="trail", EventSelectors=READ_ONLY_TRAIL
        ),
    ),
    "rule": (
        "rules",
        "Ec2Calls is disabled",
        lambda d: client("events").disable_rule(Name="Ec2Calls"),
    ),
    "trigger": ("queue", "SQS trigger", lambda d: setattr(d, "trigger_state", "Disabled")),
    "dead letter": (
        "dead letters",
        "start-message-move-task --source-arn",
        lambda d: client("sqs").send_message(QueueUrl=d.dead_letters, MessageBody="x"),
    ),
    "logged error": ("errors", "Malformed message", lambda d: d.handle("not json")),
    "crash": ("errors", "1 invocation failed", lambda d: crash()),
    "policy": ("policy", "line 1, mode", lambda d: d.moto.set_policy("mode: x")),
    "access entry": ("cluster prod", "no access entry", lambda d: d.groups.clear()),
    "forbidding cluster": ("cluster prod", "Apply rbac.yaml", lambda d: d.log(FORBIDDEN)),
    "denied check": (
        "trail",
        "allowed cloudtrail:DescribeTrails",
        lambda d: d.moto.strict.fail("DescribeTrails", "AccessDenied"),
    ),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_each_trouble_fails_its_own_check_with_a_remedy(cli, deployed, trouble):
    check, words, cause = TROUBLES[trouble]
    deployed.handle(SWEEP)
    cause(deployed)
    found = failures(cli)
    assert list(found) == [check]
    assert words in found[check]


def test_a_new_deployment_is_healthy_before_its_first_sweep(cli, deployed):
    assert "ok   last sweep: none yet" in cli("doctor").stdout


def test_sweeps_and_events_that_have_stopped_are_noticed(moto, cli, deployed, monkeypatch):
    instance, later = moto.launch()[0], time.time() + 2 * 3600
    moto.backend.get_instance(instance).launch_time = datetime.fromtimestamp(later - 1800, UTC)
    monkeypatch.setattr(Clock, "now", lambda clock: later)
    found = failures(cli)
    assert "send-message" in found["last sweep"]
    assert f"{instance} started 30 min ago" in found["newest event"]


def test_with_nothing_deployed_both_commands_say_so(moto, cli):
    assert "cdk deploy" in failures(cli)["function"]
    assert "not deployed in eu-west-1" in cli("logs", expect=1).stderr


def test_a_plan_uses_the_deployed_functions_parameter(moto, cli, deployed):
    deployed.environment["TAGHEIR_POLICY_PARAMETER"] = "/other"
    client("ssm").put_parameter(Name="/other", Value="defaults: {From: other}", Type="String")
    moto.launch()
    assert '"other"' in cli("plan").stdout
    assert "No changes" in cli("plan", "--parameter", PARAMETER).stdout


def test_logs_are_readable_and_narrow_to_one_resource(moto, cli, deployed):
    instance, volume, interface = moto.launch(tags={"Team": "[red]web\x9b"})
    deployed.handle(events.state_change(instance))
    deployed.log("REPORT RequestId: 2 Duration: 300000 ms Status: timeout")
    output = cli("logs").stdout
    assert f"Tagged {interface}" in output
    assert f'    + Team = "[red]web\\x9b"  from parent {instance}' in output
    assert "Status: timeout" in output
    assert "START" not in output
    assert "_aws" not in output
    (line,) = cli.json("logs", volume)["lines"]
    assert line["line"]["resource_id"] == volume
    cli("logs", 'x" "y', expect=2)
    cli("logs", "--since", "yesterday", expect=2)


def test_follow_prints_each_line_once_until_interrupted(cli, deployed, monkeypatch):
    pending = ["third", "second"]

    def sleep(clock, seconds):
        if not pending:
            raise KeyboardInterrupt
        deployed.log({"level": "INFO", "message": pending.pop()})

    deployed.log({"level": "INFO", "message": "first"})
    monkeypatch.setattr(Clock, "sleep", sleep)
    lines = cli("logs", "--follow").stdout.splitlines()
    assert [line.split()[-1] for line in lines] == ["first", "second", "third"]


def test_one_trails_error_does_not_hide_another_that_is_logging(moto, cli, deployed):
    trails = client("cloudtrail").describe_trails()["trailList"]
    organization = {"Name": "org", "TrailARN": "arn:org", "IsMultiRegionTrail": True}
    moto.answers["cloudtrail:DescribeTrails"] = {"trailList": [organization, *trails]}
    moto.strict.fail("GetTrailStatus", "AccessDenied", when=lambda r: r["Name"] == "arn:org")
    assert "ok   trail: trail is logging" in cli("doctor").stdout
    client("cloudtrail").stop_logging(Name="trail")
    assert "could not be checked" in failures(cli)["trail"]


@pytest.mark.parametrize("trouble", ["unset", "unreachable"])
def test_a_state_table_that_is_missing_is_a_warning_that_says_what_is_lost(
    moto, cli, deployed, trouble
):
    if trouble == "unset":
        del deployed.environment["TAGHEIR_STATE_TABLE"]
    else:
        moto.strict.fail("BatchGetItem", "timeout")
    deployed.handle(SWEEP)
    (warning,) = cli.json("doctor")["warnings"]
    assert "sweeps may overlap" in warning


def test_plan_and_explain_say_what_the_function_leaves_for_backfill(moto, cli, deployed):
    old, new = (moto.launch(tags={"Team": "web"}) for _ in range(2))
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    moto.backend.get_instance(old[0]).launch_time = long_ago
    volume = moto.backend.volumes[old[1]]
    volume.create_time = volume.attachment.attach_time = long_ago
    left = {r["id"] for r in cli.json("plan")["resources"] if r["left_for_backfill"]}
    assert "will leave 1 of them alone" in cli("plan").stdout
    assert "`backfill: true`" in cli("explain", old[1]).stdout
    assert cli.json("explain", new[1])["left_for_backfill"] is False
    moto.drain(SWEEP)
    assert left == {name for name in (*old, *new) if not moto.tags(name)} == {old[1]}
    moto.set_policy("backfill: true")
    assert "will leave" not in cli("plan").stdout
