"""The captured events and replies, in the form in which the function would get them."""

import json
from datetime import UTC, datetime

from tagheir_simulator.events import envelope
from tests.support.offline import captured

EXPECTED_IDS = {
    "allocateaddress": ["eipalloc-044e12137f28d65f6"],
    "createautoscalinggroup-tags": [],
    "createfleet-appstream-not-ec2": [],
    "createfleet-instant-asg-eks": ["i-08c5275650cfd628a"],
    "createlaunchtemplate": [],
    "createloadbalancer-alb": ["loadbalancer/app/test-alb/42306a5c6d606af3"],
    "createloadbalancer-classic": ["loadbalancer/test-clb"],
    "createsecuritygroup-tagged": ["sg-07111150655b49758"],
    "createsnapshot": ["snap-04233f8a0017f5a77"],
    "createsnapshots-single-item": ["snap-0ea8b3632c0ff21d6"],
    "createvolume-from-snapshot-2016": ["vol-97c02b3e"],
    "createvolume-tagged": ["vol-084879c77b49adac0"],
    "envelope-elbv2-addtags": [],
    "native-asg-launch-unsuccessful": [],
    "native-instance-state-pending": ["i-a2d74f12"],
    "runinstances-asg-2016-two-instances": ["i-784cdacd", "i-7b4cdace"],
    "runinstances-console-tagspecs": ["i-0fc5d99558e8357e8"],
    "runinstances-iamuser-2016": ["i-0f7c711dc84bedda0"],
}


def captured_event(name):
    event = json.loads(captured(f"events/{name}.json").read_text())
    if "detail" in event:
        return event
    source = "aws." + event["eventSource"].removesuffix(".amazonaws.com")
    return envelope(source, "AWS API Call via CloudTrail", event)


def captured_reply(name):
    reply = json.loads(captured(f"replies/{name}.json").read_text(), object_hook=_with_datetimes)
    return reply.get("data", reply)


def _with_datetimes(node):
    if node.pop("__class__", None) == "datetime":
        return datetime(**node, tzinfo=UTC)
    if isinstance(node.get("AttachTime"), str):
        node["AttachTime"] = datetime.fromisoformat(node["AttachTime"])
    return node
