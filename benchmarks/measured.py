"""Run in a process of its own: `python -m benchmarks.measured sweep|plan|report|cost BILL`.

It runs the real handler or command with real boto3 clients against `wire.py`, and prints its own
CPU time and peak memory on standard error. boto3 parses EC2's replies from XML. The other
services' replies are small, and are handed over ready parsed.
"""

import json
import os
import pickle
import resource
import sys
import time
import urllib.request
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from botocore import handlers

from tagheir.aws.pacing import Clock

_queued: list[str] = []


def _keep_parameters(params: Any, context: Any, **_: Any) -> None:
    context["given"] = dict(params)


def _redirect(model: Any, params: Any, context: Any, **_: Any) -> Any:
    service = model.service_model.service_name
    params["body"] = pickle.dumps((service, model.name, context["given"]))
    if model.name == "SendMessage":
        _queued.append(context["given"]["MessageBody"])
    if service == "ec2":
        return None
    with urllib.request.urlopen(os.environ["AWS_ENDPOINT_URL"], params["body"]) as reply:
        parsed = pickle.load(reply)
    return SimpleNamespace(status_code=400 if "Error" in parsed else 200), parsed


def _sweep() -> None:
    from tagheir.handler import handler

    _queued.append('{"action": "sweep"}')
    while _queued:
        if handler({"Records": [{"messageId": "0", "body": _queued.pop()}]}, None)[
            "batchItemFailures"
        ]:
            sys.exit("a message failed")


def _plan() -> None:
    from tagheir_cli.main import main

    main(["plan", "--output", "json"], standalone_mode=False)


def _report() -> None:
    from tagheir_cli.main import main

    # Nothing supplies the second key, so every resource needs a diagnosis.
    main(["report", "--key", "Team", "--key", "Owner", "--output", "json"], standalone_mode=False)


def _cost() -> None:
    from tagheir_cli.main import main

    main(["cost", sys.argv[2], "--key", "Team", "--output", "json"], standalone_mode=False)


def _peak_megabytes() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    # On Linux ru_maxrss starts from the parent's peak, and this does not.
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 2**10


if __name__ == "__main__":
    handlers.BUILTIN_HANDLERS += [
        ("before-parameter-build", _keep_parameters),
        ("before-call", _redirect),
    ]
    # Waiting for the rate limit takes no real time. Everything else takes what it takes.
    waited: list[float] = [0]
    Clock.now = lambda clock: time.time() + waited[0]
    Clock.sleep = lambda clock, seconds: waited.append(waited.pop() + seconds)
    try:
        {"sweep": _sweep, "plan": _plan, "report": _report, "cost": _cost}[sys.argv[1]]()
    finally:
        print(json.dumps({"cpu": time.process_time(), "mb": _peak_megabytes()}), file=sys.stderr)
