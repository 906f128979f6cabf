"""The custom resource that sets the policy. Its source is deployed inline, so it stands alone."""

import base64
import json
import urllib.request
from typing import Any

import botocore.session
from botocore.exceptions import ClientError


def handler(event: dict[str, Any], context: Any) -> None:
    properties = event["ResourceProperties"]
    reply = {name: event[name] for name in ("StackId", "RequestId", "LogicalResourceId")}
    reply["PhysicalResourceId"] = event.get("PhysicalResourceId", "tagheir-policy")
    try:
        # The parameter is the user's work, so it outlives the stack.
        if event["RequestType"] != "Delete":
            text = base64.b64decode(properties["Policy"]).decode()
            put_policy(properties["Name"], text, properties["Overwrite"] == "true")
        reply["Status"] = "SUCCESS"
    except Exception as error:
        # Without an answer CloudFormation would wait for an hour.
        reply |= {"Status": "FAILED", "Reason": f"Could not set the policy: {error}"[:1000]}
    request = urllib.request.Request(
        event["ResponseURL"], json.dumps(reply).encode(), {"Content-Type": ""}, method="PUT"
    )
    urllib.request.urlopen(request, timeout=20).close()


def put_policy(name: str, text: str, overwrite: bool) -> None:
    ssm: Any = botocore.session.get_session().create_client("ssm")
    try:
        ssm.put_parameter(
            Name=name, Value=text, Type="String", Tier="Intelligent-Tiering", Overwrite=overwrite
        )
    except ClientError as error:
        if error.response["Error"]["Code"] != "ParameterAlreadyExists":
            raise
        print(f"{name} already holds a policy, which is left as it is")
