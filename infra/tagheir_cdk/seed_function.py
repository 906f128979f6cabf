"""The stacks' custom resources. This source is deployed inline, so it stands alone."""

import base64
import json
import re
import time
import urllib.request
from typing import Any

import botocore.session
from botocore.config import Config
from botocore.exceptions import ClientError

Properties = dict[str, Any]

PIN = re.compile(r"^# tagheir-table 1 (\S+) sha256:(\w+)", re.MULTILINE)


def handler(event: dict[str, Any], context: Any) -> None:
    reply = {name: event[name] for name in ("StackId", "RequestId", "LogicalResourceId")}
    reply["PhysicalResourceId"] = event.get("PhysicalResourceId", "tagheir-policy")
    try:
        reply["Data"] = {"TableChanges": act(event) or "none"}
        reply["Status"] = "SUCCESS"
    except Exception as error:
        # Without an answer CloudFormation would wait for an hour.
        reply |= {"Status": "FAILED", "Reason": f"Could not set tagheir up: {error}"[:1000]}
    request = urllib.request.Request(
        event["ResponseURL"], json.dumps(reply).encode(), {"Content-Type": ""}, method="PUT"
    )
    urllib.request.urlopen(request, timeout=20).close()


def act(event: dict[str, Any]) -> str | None:
    """Returns how the tables have changed, if they have."""
    request, stack = event["RequestType"], event["StackId"]
    new, old = event["ResourceProperties"], event.get("OldResourceProperties", {})
    has_changed = any(new.get(n) != old.get(n) for n in ("Name", "Policy", "Overwrite"))
    if "PauseSeconds" in new:
        time.sleep(int(new["PauseSeconds"]) if request == "Create" else 0)
    elif "Copy" in new:
        # Nothing is ever deleted: rollbacks and new accounts need earlier code.
        if request != "Delete" and not is_rolling_back(stack):
            check_first_region(old.get("FirstRegion"), new["FirstRegion"])
            copy_object(new["Copy"], new["Bucket"])
    elif "Targets" in new:
        if request != "Delete" and not is_rolling_back(stack):
            check_targets(new["Targets"])
    elif "Invoke" in new:
        if request != "Delete" and not is_rolling_back(stack):
            invoke(new["Invoke"])
    elif request != "Create" and is_rolling_back(stack):
        # A failed update is rolled back by an Update whose "old" properties are the failed ones,
        # and a failed create by a Delete. Any other Delete leaves the policy: it is the user's.
        if request == "Delete":
            take_back(new, stack)
        # After any other update, the latest version is that of an earlier deploy, which succeeded.
        elif has_changed and old["Overwrite"] == "true":
            take_back(old, stack, may_delete=old["Name"] != new["Name"])
    elif request != "Delete" and has_changed:
        changes = copy_tables(new) if "Tables" in new else None
        put_policy(new, stack)
        return changes
    return None


def check_first_region(before: str | None, now: str) -> None:
    """A second parameter and publisher elsewhere would put the starter over the real policy."""
    if before not in (None, now):
        raise ValueError(f"the policy and the StackSet are in {before}. Keep it first in `regions`")


def check_targets(targets: list[str]) -> None:
    """Dropping either of two nested targets later would delete the inner one's stacks."""
    organizations = client("organizations", config=Config(retries={"mode": "adaptive"}))
    for target in targets if len(targets) > 1 else ():
        above = target
        while above.startswith("ou-"):
            above = organizations.list_parents(ChildId=above)["Parents"][0]["Id"]
            if above in targets:
                raise ValueError(
                    f"the target {target} is inside the target {above}. Drop {target}. If it was "
                    "deployed, its accounts lose their stacks: `tagheir doctor` says how to refill"
                )


def copy_object(copy: Properties, bucket: str) -> None:
    s3 = client("s3")
    data = s3.get_object(Bucket=copy["FromBucket"], Key=copy["FromKey"])["Body"].read()
    s3.put_object(Bucket=bucket, Key=copy["Key"], Body=data)


def invoke(function: str) -> None:
    patient = Config(read_timeout=840, retries={"total_max_attempts": 1})
    reply = client("lambda", config=patient).invoke(FunctionName=function, Payload=b"{}")
    if reply.get("FunctionError"):
        raise RuntimeError(reply["Payload"].read().decode())


def copy_tables(properties: Properties) -> str:
    """They go first, so that no policy is ever live without its tables."""
    s3, bucket = client("s3"), properties["Bucket"]
    for copy in properties["Tables"]:
        copy_object(copy, bucket)

    def lines(pin: str | None) -> set[str]:
        try:
            data = s3.get_object(Bucket=bucket, Key=f"tables/1/{pin}.csv")["Body"].read()
        except ClientError:
            return set()
        return set(data.decode(json.detect_encoding(data)).splitlines())

    live = history(properties["Name"])[-1:]
    before = dict(PIN.findall(live[0]["Value"])) if live else {}
    changes = []
    for name, pin in PIN.findall(text_in(properties)):
        if before.get(name) != pin:
            old, new = lines(before.get(name)), lines(pin)
            differing = [f"+{line}" for line in sorted(new - old)[:3]]
            differing += [f"-{line}" for line in sorted(old - new)[:3]]
            counts = f"{len(new - old)} lines added, {len(old - new)} removed"
            changes.append(f"{name}: {counts}, such as {json.dumps(differing)[:300]}")
    return "; ".join(changes)[:1000]


def is_rolling_back(stack: str) -> bool:
    status = client("cloudformation").describe_stacks(StackName=stack)["Stacks"][0]["StackStatus"]
    return "ROLLBACK" in status and status.endswith("IN_PROGRESS")


def put_policy(properties: Properties, stack: str) -> None:
    name, versions = properties["Name"], history(properties["Name"])
    if versions and properties["Overwrite"] != "true":
        print(f"{name} already holds a policy, which is left as it is")
        return
    number = versions[-1]["Version"] + 1 if versions else 1
    write(name, text_in(properties), signature(stack, number), overwrite=bool(versions))


def take_back(failed: Properties, stack: str, may_delete: bool = True) -> None:
    """Undoes the failed deploy's write, if that is still the latest version."""
    name, versions = failed["Name"], history(failed["Name"])
    latest = versions[-1] if versions else {"Version": 0}
    is_ours = latest.get("Description") == signature(stack, latest["Version"])
    if not is_ours or latest["Value"] != text_in(failed):
        print(f"{name} does not hold the failed deploy's policy, and is left as it is")
    elif len(versions) > 1:
        write(name, versions[-2]["Value"], "Put back after a failed deploy", overwrite=True)
    elif may_delete:
        client("ssm").delete_parameter(Name=name)


def signature(stack: str, version: int) -> str:
    """A later edit may carry the description over, so it names the version that it is about."""
    return f"Version {version} was set by a deploy of {stack}"


def text_in(properties: Properties) -> str:
    return base64.b64decode(properties["Policy"]).decode()


def history(name: str) -> list[dict[str, Any]]:
    """Oldest first."""
    pages = client("ssm").get_paginator("get_parameter_history")
    try:
        found = pages.paginate(Name=name, WithDecryption=True).build_full_result()["Parameters"]
    except ClientError as error:
        if error.response["Error"]["Code"] != "ParameterNotFound":
            raise
        return []
    return sorted(found, key=lambda entry: entry["Version"])


def write(name: str, text: str, description: str, overwrite: bool) -> None:
    client("ssm").put_parameter(
        Name=name,
        Value=text,
        Description=description,
        Type="String",
        Tier="Intelligent-Tiering",
        Overwrite=overwrite,
    )


def client(service: str, **options: Any) -> Any:
    return botocore.session.get_session().create_client(service, **options)
