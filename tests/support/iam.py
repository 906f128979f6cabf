"""Asks a policy simulator what a synthesized role may do."""

import json
import subprocess

from tests.support.offline import ROOT, require

ANYTHING = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}],
}


def verdicts(stack, requests):
    """Each request is an action, a resource and the condition keys."""
    listed = [dict(zip(("action", "resource", "context"), r, strict=True)) for r in requests]
    return _simulate(policy=stack.role_policy, requests=listed)


def bucket_request(caller, organization, units, action, resource, tls="true"):
    """`units` is the caller's path below the root, with a slash after each unit."""
    context = {
        "aws:PrincipalAccount": caller,
        "aws:PrincipalOrgID": organization,
        "aws:PrincipalOrgPaths": [f"{organization}/r-a1b2/{units}"],
        "aws:SecureTransport": tls,
    }
    return {"caller": caller, "action": action, "resource": resource, "context": context}


def allowed_by(identity_policy, bucket_policy, requests):
    found = _simulate(policy=identity_policy, bucketPolicy=bucket_policy, requests=requests)
    assert set(found) <= {"Allowed", "ImplicitlyDenied", "ExplicitlyDenied"}
    return [verdict == "Allowed" for verdict in found]


def _simulate(**fields):
    require(ROOT / "tests/iam/node_modules", "the IAM simulator; run `make test`")
    given = json.dumps(fields)
    command = ["node", ROOT / "tests/iam/simulate.mjs"]
    return json.loads(
        subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout
    )
