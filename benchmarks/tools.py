"""Each tool, run once in a fresh interpreter."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.moto_server import MotoServer
from tests.support.drivers import group_tags
from tests.support.offline import ACCOUNT, REGION, ROOT

CUSTODIAN_PYTHON = ROOT / ".tools/custodian/bin/python"

TAGHEIR = """
import json, sys
from tagheir.handler import handler
class Context:
    invoked_function_arn = "arn:aws:lambda:eu-west-1:123456789012:function:tagheir"
assert handler(json.load(sys.stdin), Context()) == {"batchItemFailures": []}
"""

# The steps of Cloud Custodian's own Lambda handler, without its AWS-only packaging.
_CUSTODIAN = """
import json, sys, tempfile
from c7n.config import Config
from c7n.loader import PolicyLoader
job = json.load(sys.stdin)
config = Config.empty(output_dir=tempfile.mkdtemp(), cache=None, cache_period=0, **job["place"])
given = {"policies": job["policies"]}
for policy in PolicyLoader(config).load_data(given, "memory://", validate=False):
    policy.validate()
    if policy.execution_mode == "pull":
        policy()
    else:
        for event in job["events"]:
            policy.push(event, None)
"""


def timed(python: Any, script: str, given: Any, environment: dict[str, str], *flags: str) -> float:
    started = time.perf_counter()
    result = subprocess.run(
        [python, *flags, "-c", script],
        input=json.dumps(given),
        env=environment,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise RuntimeError(result.stdout[-2000:] + result.stderr[-2000:])
    return time.perf_counter() - started


def tagheir(account: MotoServer, event: Any) -> float:
    return timed(sys.executable, TAGHEIR, event, account.environment)


def custodian(account: MotoServer, events: list[Any] | None = None) -> float:
    """With events, instances are tagged from them; volumes and interfaces always need a listing."""
    if not Path(CUSTODIAN_PYTHON).exists():
        sys.exit("Cloud Custodian is not installed. Run `make bench`.")
    group = "tag:aws:autoscaling:groupName"
    policies = [
        _copying("ec2", "asg", group),
        _copying("ebs", "ec2", "Attachments[0].InstanceId"),
        _copying("eni", "ec2", "Attachment.InstanceId"),
    ]
    if events:
        policies[0]["mode"] = {"type": "cloudtrail", "events": ["RunInstances"]}
    job = {
        "policies": policies,
        "events": events,
        "place": {"account_id": ACCOUNT, "region": REGION},
    }
    return timed(CUSTODIAN_PYTHON, _CUSTODIAN, job, account.environment)


def _copying(resource: str, owner: str, key: str) -> dict[str, Any]:
    action = {"type": "copy-related-tag", "resource": owner, "key": key, "skip_missing": True}
    return {
        "name": resource,
        "resource": resource,
        "actions": [action | {"tags": [*group_tags(0)]}],
    }
