"""Watches tagheir from outside, through its public surface alone, so any release can be watched."""

import contextlib
import io
import json
import os
import tempfile
import uuid
from pathlib import Path
from unittest import mock

import click
from botocore.client import BaseClient
from click.testing import CliRunner

from tagheir.aws.pacing import Clock
from tagheir.handler import handler
from tagheir_cli.main import main
from tagheir_simulator.api import Api
from tests.release.estate import Estate
from tests.support import clusters

FOLDER = Path(__file__).parent
POLICIES = sorted(path.stem for path in FOLDER.glob("policies/*.yaml"))
SWEEP = {"action": "sweep"}

_FUNCTION = {"FunctionName": "f", "Handler": "tagheir.handler.handler", "Role": "role"}
_LOG_LINE = {"timestamp": 0, "message": '{"level": "INFO", "message": "Tagged"}'}


@contextlib.contextmanager
def seeded_cluster(estate=Estate):
    with tempfile.TemporaryDirectory() as folder, clusters.stand_in(Path(folder)) as cluster:
        estate().seed_cluster(cluster)
        yield cluster


class Observer(Estate):
    """The estate, with boto3's calls and tagheir's clock redirected to it while it is open."""

    policies = FOLDER / "policies"

    def __init__(self, policy, cluster):
        super().__init__()
        if policy:
            self.account.policies.append((self.policies / f"{policy}.yaml").read_text("utf-8"))
        self.account.cluster_details["prod"] = {
            "endpoint": cluster.endpoint,
            "certificateAuthority": {"data": cluster.authority},
        }
        self.answers, self.page_size, self.seconds_per_page = {}, None, 4
        self._api, self._patches = Api(self.account), contextlib.ExitStack()

    def __enter__(self):
        # A new AWS_ variable makes the handler start afresh, as in a new container.
        settings = {"AWS_LAMBDA_LOG_STREAM_NAME": uuid.uuid4().hex}
        settings |= {"TAGHEIR_QUEUE_URL": "https://queue.invalid", "TAGHEIR_CLUSTERS": "prod"}
        settings["TAGHEIR_STATE_TABLE"] = "state"
        clock = self.account.clock
        for patch in (
            mock.patch.dict(os.environ, settings),
            mock.patch.object(BaseClient, "_make_api_call", lambda *call: self._answer(*call)),
            mock.patch.multiple(Clock, now=clock.now, sleep=clock.sleep),
        ):
            self._patches.enter_context(patch)
        return self

    def __exit__(self, *error):
        self._patches.close()

    def _answer(self, client, operation, request):
        if self.page_size and "MaxResults" in request:
            self.account.clock.sleep(self.seconds_per_page)
            request = request | {"MaxResults": self.page_size}
        service = client.meta.service_model.service_name
        return self.answers.get(operation) or self._api(service, operation, request)

    def invoke(self, *messages):
        """Returns what the invocation queued."""
        records = [{"messageId": str(n), "body": json.dumps(m)} for n, m in enumerate(messages)]
        with contextlib.redirect_stdout(io.StringIO()) as log:
            assert handler({"Records": records}, None) == {"batchItemFailures": []}, log.getvalue()
        queued = [json.loads(body) for body, _ in self.account.outbox]
        self.account.outbox.clear()
        return queued

    def drain(self, *messages):
        while messages:
            messages = self.invoke(*messages)
        return self.tags

    def command(self, line):
        ids = {name.replace(" ", "_"): resource_id for name, resource_id in self.ids.items()}
        arguments = [word.format(policies=self.policies, **ids) for word in line.split()]
        if arguments[0] == "demo":
            # It leaves a folder where it is run.
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                return CliRunner().invoke(main, arguments)
        if arguments[0] == "logs":
            self.answers["ListFunctions"] = {"Functions": [_FUNCTION]}
            self.answers["FilterLogEvents"] = {"events": [_LOG_LINE]}
        return CliRunner().invoke(main, arguments)


def policy_results(policy, cluster):
    """Every resource's tags after a first sweep, and after the estate has changed."""
    with Observer(policy, cluster) as estate:
        first = estate.drain(SWEEP)
        estate.change()
        return {"first": first, "changed": estate.drain(SWEEP)}


def keys_claimed(all_tags, cluster):
    """For each set of tags, the keys that `undo` takes for tagheir's."""
    with Observer("dry-run", cluster) as estate:
        volumes = [estate.account.create_volume(tags) for tags in all_tags]
        estate.command("undo --yes")
        left = [estate.account.resources[name].tags for name in volumes]
    return [sorted(tags.keys() - rest.keys()) for tags, rest in zip(all_tags, left, strict=True)]


def command_result(line, cluster):
    with Observer("every-field", cluster) as estate:
        estate.drain(SWEEP)
        estate.change()
        result = estate.command(line)
    observed = {"exit": result.exit_code}
    if "json" in line and result.stdout:
        observed["fields"] = sorted(set(fields_of(json.loads(result.stdout))))
    if "csv" in line and result.stdout:
        observed["columns"] = result.stdout.splitlines()[0].split(",")
    return observed


def assert_same_surface(today, released):
    assert today["exit"] == released["exit"]
    # Whether there is anything to warn of is not part of the format.
    fields = {*today.get("fields", ()), ".warnings[]", ".warnings[]: str"}
    assert set(released.get("fields", ())) <= fields
    columns = released.get("columns", [])
    assert today.get("columns", [])[: len(columns)] == columns


def fields_of(node, path=""):
    """Each field's path, and its type wherever it has a value."""
    yield path
    if isinstance(node, list):
        for item in node:
            yield from fields_of(item, f"{path}[]")
    elif isinstance(node, dict) and not path.endswith((".tags", ".before", ".after")):
        for name, value in node.items():
            yield from fields_of(value, f"{path}.{name}")
    elif node is not None:
        yield f"{path}: {type(node).__name__}"


def flags(command=main, path="tagheir"):
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from (f"{path} {flag}" for flag in parameter.opts)
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{path} {name}")


def stack_names():
    """What a deploy must not rename: a new logical id replaces the resource."""
    from tests.support.stacks import synthesized

    stack = synthesized()
    lasting = ("SQS::Queue", "IAM::Role", "Logs::LogGroup", "SNS::Topic", "TagheirPolicy")
    function = stack.one("Lambda::Function", "TagheirFunction")
    return sorted(
        [
            *(f"{kind} {name}" for kind in lasting for name in stack.all(kind)),
            *(f"output {name}" for name in json.loads(stack.path.read_text())["Outputs"]),
            *(f"variable {name}" for name in function["Environment"]["Variables"]),
        ]
    )
