"""From a fresh interpreter through one launch event, against bare boto3 making the same calls."""

import statistics
import sys
from collections.abc import Iterator

from benchmarks import tools
from benchmarks.calls import GROUPS_ONLY
from benchmarks.figure import Figure
from benchmarks.moto_account import serving
from tagheir_cli.simulator import events

ROUNDS = 21

_BARE = """
import json, sys
import boto3
reply = json.load(sys.stdin)["detail"]["responseElements"]
ids = [reply["instancesSet"]["items"][0]["instanceId"]]
boto3.client("ssm").get_parameter(Name="/tagheir/policy")
ec2 = boto3.client("ec2")
ec2.describe_instances(Filters=[{"Name": "instance-id", "Values": ids}])
attached = [{"Name": "attachment.instance-id", "Values": ids[:1]}]
ids.append(ec2.describe_volumes(Filters=attached)["Volumes"][0]["VolumeId"])
reply = ec2.describe_network_interfaces(Filters=attached)
ids.append(reply["NetworkInterfaces"][0]["NetworkInterfaceId"])
reply = boto3.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=["group-0"])
tags = [{"Key": t["Key"], "Value": t["Value"]} for t in reply["AutoScalingGroups"][0]["Tags"]]
ec2.create_tags(Resources=ids, Tags=tags)
"""


def run() -> Iterator[Figure]:
    with serving() as account:
        account.build(1, groups=1)
        account.set_policy(GROUPS_ONLY)
        event = events.run_instances(account.families[0][0])
        contenders = {
            "bare boto3": lambda: tools.timed(sys.executable, _BARE, event, account.environment),
            "tagheir": lambda: tools.tagheir(account, event),
            "Cloud Custodian": lambda: tools.custodian(account, [event]),
        }
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        calls, wrong = {}, 0
        # Taking turns spreads the machine's noise evenly; the first round only warms the disk.
        for _ in range(ROUNDS + 1):
            for name, contender in contenders.items():
                account.strip()
                seconds[name].append(contender())
                calls[name] = account.calls.copy()
                wrong += account.wrongly_tagged()
    if calls["tagheir"] != calls["bare boto3"]:
        raise RuntimeError(f"the baseline no longer makes the same calls: {calls}")
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    for name, median in medians.items():
        yield Figure(f"{name}: median milliseconds", round(1000 * median))
    floor = medians["bare boto3"]
    yield Figure("Cloud Custodian against bare boto3", medians["Cloud Custodian"] / floor)
    yield Figure("tagheir against bare boto3", medians["tagheir"] / floor, 1.4)
    yield Figure("wrongly tagged", wrong, 0)
