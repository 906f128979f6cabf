"""Events that the rules must pass, and events that they must not."""

from tagheir_simulator import events
from tests.support.captures import EXPECTED_IDS, captured_event

INSTANCE, VOLUME = "i-0000000a", "vol-0000000a"


def captured_cases():
    return [(captured_event(name), bool(ids)) for name, ids in EXPECTED_IDS.items()]


def written_cases(role_arn):
    def tagged_by(arn):
        caller = {"sessionContext": {"sessionIssuer": {"arn": arn}}}
        return events.create_tags([VOLUME, INSTANCE], {"a": "b"}, userIdentity=caller)

    wanted = [
        events.create_fleet(INSTANCE),
        events.attach_volume(VOLUME, INSTANCE),
        events.create_interface("eni-0000000a"),
        events.attach_interface("eni-0000000a", INSTANCE),
        events.state_change(INSTANCE, "running"),
        events.create_tags(["lt-0000000a"], {"a": "b"}),
        events.api_call("DeleteTags", {"omitted": "true"}),
        tagged_by("arn:aws:iam::123456789012:role/karpenter"),
        events.group_tags_changed("web"),
        events.image_available("ami-0000000a"),
        events.create_nat_gateway("nat-0000000a"),
        events.create_endpoint("vpce-0000000a"),
        *(events.create_tags([f"{p}-0000000a"], {"a": "b"}) for p in ("subnet", "ami", "nat")),
        events.api_call("UntagResource", {}, service="eks"),
        events.parameter_changed("/tagheir/policy"),
    ]
    unwanted = [
        tagged_by(role_arn),
        events.create_tags(["rtb-0000000a"], {"a": "b"}),
        events.envelope("aws.ec2", "EC2 AMI State Change", {"State": "failed"}),
        events.run_instances(INSTANCE, errorCode="Client.DryRunOperation"),
        events.api_call("CreateTags", {}, service="elasticfilesystem"),
        events.state_change(INSTANCE, "stopping"),
        events.parameter_changed("/other"),
    ]
    return [(event, event in wanted) for event in (*wanted, *unwanted)]
