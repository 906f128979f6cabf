"""A real cdk bootstrap, deploy, redeploy and destroy: on ministack, with EC2 in moto."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tagheir.policy import starter_text
from tagheir.policy.files import load_policy_file
from tagheir_simulator import events
from tests.support.offline import ACCOUNT, REGION, ROOT, free_port, offline_environment, require
from tests.support.rule_cases import captured_cases, written_cases
from tests.support.servers import (
    client_for,
    eventually,
    launch_group,
    moto_server,
    running,
    tags_in,
    wait_for_port,
)

pytestmark = pytest.mark.deployment

PARAMETER = "/tagheir/policy"
POLICY = "defaults: {Contact: ops}\nrequired: [Team]\n"
TAGGED = {"Team": "web", "Contact": "ops"}


class Emulated:
    def __init__(self, folder, endpoint, moto):
        self.folder, self.endpoint, self.moto = folder, endpoint, moto
        self.environment = offline_environment(endpoint) | routed_to(moto)
        self.environment["CDK_HOME"] = str(folder / "cdk-home")
        self.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.outputs = {}

    def client(self, name):
        return client_for(name, self.endpoint)

    def run(self, *command):
        result = subprocess.run(
            command, cwd=ROOT, env=self.environment, capture_output=True, text=True, timeout=600
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def cdk(self, *arguments):
        cli = require(ROOT / "node_modules/.bin/cdk", "the CDK CLI; run `make test-deploy`")
        self.run(cli, *arguments, "--no-notices", "--output", self.folder / "cdk.out")

    def deploy(self, *arguments):
        outputs = self.folder / "outputs.json"
        # ministack does not know saved queries, which come with the dashboard.
        arguments = (*arguments, "--context", "dashboard=false")
        self.cdk("deploy", "--require-approval", "never", "--outputs-file", outputs, *arguments)
        self.outputs = json.loads(outputs.read_text())["Tagheir"]

    def policy(self):
        return self.client("ssm").get_parameter(Name=PARAMETER)["Parameter"]["Value"]

    def matching_rules(self, event):
        bus = self.client("events")
        return [
            rule["Name"]
            for rule in bus.list_rules()["Rules"]
            if rule.get("EventPattern")
            and bus.test_event_pattern(EventPattern=rule["EventPattern"], Event=json.dumps(event))[
                "Result"
            ]
        ]

    def publish(self, event):
        """PutEvents refuses AWS's own sources, so this does what the bus would."""
        sqs = self.client("sqs")
        (rule,) = self.matching_rules(event)
        (target,) = self.client("events").list_targets_by_rule(Rule=rule)["Targets"]
        url = sqs.get_queue_url(QueueName=target["Arn"].rpartition(":")[2])["QueueUrl"]
        sqs.send_message(QueueUrl=url, MessageBody=json.dumps(event))

    def logged(self, line_type):
        reply = self.client("logs").filter_log_events(logGroupName=self.outputs["LogGroup"])
        lines = [json.loads(e["message"]) for e in reply["events"] if e["message"].startswith("{")]
        return [line for line in lines if line.get("type") == line_type]


def routed_to(moto):
    return {f"AWS_ENDPOINT_URL_{service}": moto for service in ("EC2", "AUTO_SCALING", "EKS")}


@pytest.fixture(scope="module")
def aws(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("deploy"), free_port()
    ministack = require(
        ROOT / ".tools/ministack/bin/ministack", "ministack; run `make test-deploy`"
    )
    with moto_server(folder) as moto:
        settings = {
            "BIND_HOST": "127.0.0.1",
            "MINISTACK_HOST": "127.0.0.1",
            "GATEWAY_PORT": str(port),
        }
        settings |= {"SFTP_ENABLED": "0", "IOT_MTLS_ENABLED": "0", "MINISTACK_ACCOUNT_ID": ACCOUNT}
        settings |= {"MINISTACK_REGION": REGION, **routed_to(moto)}
        environment = offline_environment(f"http://127.0.0.1:{port}") | settings
        with running([ministack], folder / "ministack.log", env=environment, cwd=folder):
            yield Emulated(folder, wait_for_port(port), moto)


@pytest.fixture(scope="module")
def deployed(aws):
    aws.cdk("bootstrap", f"aws://{ACCOUNT}/{REGION}")
    aws.deploy()


def test_the_deployed_rules_sort_the_captured_events(aws, deployed):
    for event, wanted in captured_cases():
        assert len(aws.matching_rules(event)) == wanted, event


def test_from_bootstrap_to_destroy(aws, deployed):
    assert aws.policy() == starter_text()
    for event, wanted in written_cases(aws.outputs["RoleArn"]):
        assert len(aws.matching_rules(event)) == wanted, event

    aws.client("ssm").put_parameter(Name=PARAMETER, Value=POLICY, Type="String", Overwrite=True)
    families = launch_group(aws.moto, "web", {"Team": "web"}, size=3)
    ids = [name for family in families for name in family]
    launch = events.run_instances(*(family[0] for family in families))
    aws.publish(launch)
    eventually(lambda: len(aws.logged("tagged")) == len(ids))
    assert [tags_in(aws.moto)[name] for name in ids] == [TAGGED] * len(ids)
    line = next(line for line in aws.logged("tagged") if line["resource_id"] == ids[1])
    assert line["event_id"] == launch["id"]
    assert {c["key"]: c["source"] for c in line["changes"]} == {
        "Contact": "default",
        "Team": f"parent {ids[0]}",
    }
    assert f"Tagged {ids[1]}" in aws.run("tagheir", "logs", ids[1])

    aws.publish(events.parameter_changed(PARAMETER))
    assert eventually(lambda: aws.logged("sweep"))[-1]["coverage_percent"] == 100

    aws.deploy("--tags", "owner=platform")
    (stack,) = aws.client("cloudformation").describe_stacks(StackName="Tagheir")["Stacks"]
    assert stack["Tags"] == [{"Key": "owner", "Value": "platform"}]
    assert aws.policy() == POLICY

    pipeline_policy = load_policy_file(example := ROOT / "examples/spreadsheet.yaml").text
    aws.deploy("--context", f"policy={example}")
    assert aws.policy() == pipeline_policy
    assert any("finance: 6 lines added" in output for output in aws.outputs.values())
    (family,) = launch_group(aws.moto, "research", {"squad": "ml", "env": "PRD"}, size=1)
    aws.publish(events.run_instances(family[0]))
    settled = {"Team": "ml", "Environment": "prod", "CostCenter": "0042"}
    eventually(lambda: tags_in(aws.moto).get(family[1]) == settled)

    aws.cdk("destroy", "--force")
    assert aws.client("lambda").list_functions()["Functions"] == []
    assert aws.policy() == pipeline_policy
    assert all(tags_in(aws.moto)[name].items() >= TAGGED.items() for name in ids)
