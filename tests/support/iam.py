"""Asks a policy simulator what a synthesized role may do."""

import json
import subprocess

from tests.support.offline import ROOT, require


def verdicts(stack, requests):
    """Each request is an action, a resource and the condition keys."""
    require(ROOT / "tests/iam/node_modules", "the IAM simulator; run `make test`")
    listed = [dict(zip(("action", "resource", "context"), r, strict=True)) for r in requests]
    given = json.dumps({"policy": stack.role_policy, "requests": listed})
    command = ["node", ROOT / "tests/iam/simulate.mjs"]
    return json.loads(
        subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout
    )
