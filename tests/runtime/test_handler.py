"""The main job, through the real entry point, on moto behind the strict layer."""

import pytest
from moto.ec2.models import instances as moto_instances

from tagheir.batch import EventFailed
from tagheir.handler import handler
from tagheir_cli.simulator import events
from tests.support.captures import EXPECTED_IDS, captured_event
from tests.support.harness import group_tags
from tests.support.world import IMAGE, PARAMETER, ZONE, client, now_iso, tag_list

TEAM = {"Team": "web"}
MISSING = "i-0123456789abcdef0"


def test_a_groups_instance_volume_and_interface_get_its_and_its_templates_tags(world):
    template = world.template(
        "t", {"Own": "t"}, instance={"App": "shop"}, volume={"Backup": "daily"}
    )
    client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName="web",
        LaunchTemplate={"LaunchTemplateId": template, "Version": "1"},
        MinSize=1,
        MaxSize=1,
        AvailabilityZones=[ZONE],
        Tags=[
            *tag_list(TEAM | {"Name": "n"}),
            {"Key": "Private", "Value": "x", "PropagateAtLaunch": False},
        ],
    )
    world.tag_group("web", TEAM | {"Name": "n"})
    instance, volume, interface = world.family(world.backend.all_instances()[0].id)
    assert world.run(events.run_instances(instance)).failed == []
    shared = {"Team": "web", "App": "shop", "Own": "t"}
    assert world.tags(instance).items() >= shared.items()
    assert world.tags(volume) == {**shared, "Backup": "daily"}
    assert world.tags(interface) == shared
    assert world.outbox == []


def test_the_version_that_launched_the_instance_counts_not_the_latest(world):
    template = world.template("t", volume={"Version": "one"})
    data = {
        "ImageId": IMAGE,
        "TagSpecifications": [{"ResourceType": "volume", "Tags": tag_list({"Version": "two"})}],
    }
    world.ec2.create_launch_template_version(LaunchTemplateId=template, LaunchTemplateData=data)
    first, second = (world.launch(template=template, version=n, bare=True) for n in (1, 2))
    world.run(events.run_instances(first[0], second[0]))
    assert [world.tags(ids[1]) for ids in (first, second)] == [
        {"Version": "one"},
        {"Version": "two"},
    ]
    assert world.strict.count("ec2")["DescribeLaunchTemplateVersions"] == 1


def test_a_deleted_template_or_version_hides_no_other(world):
    alive = world.template("alive", {"Own": "x"}, volume={"Backup": "daily"})
    fine = world.launch(template=alive, bare=True)
    old = world.launch(template=alive, version=7, bare=True)
    lost = world.launch(template="lt-0dead0000000000aa", bare=True, tags=TEAM)
    world.strict.fail(
        "DescribeLaunchTemplateVersions",
        "InvalidLaunchTemplateId.VersionNotFound",
        when=lambda request: "7" in request["Versions"],
    )
    world.strict.fail(
        "DescribeLaunchTemplateVersions",
        "InvalidLaunchTemplateId.NotFound",
        when=lambda request: request["LaunchTemplateId"] != alive,
    )
    run = world.run(events.run_instances(fine[0], old[0], lost[0]))
    assert world.tags(fine[1]) == {"Own": "x", "Backup": "daily"}
    assert (world.tags(old[1]), world.tags(lost[1])) == ({"Own": "x"}, TEAM)
    assert (run.failed, world.outbox) == ([], [])


@pytest.mark.parametrize(
    "name", [name for name, ids in EXPECTED_IDS.items() if ids and ids[0].startswith("i-")]
)
def test_a_captured_launch_ends_with_the_right_tags(world, monkeypatch, name):
    monkeypatch.setattr(moto_instances, "random_instance_id", iter(EXPECTED_IDS[name]).__next__)
    world.group("web", {"Team": "web", "aws:cloudformation:stack-name": "s"})
    families = [world.launch("web", bare=True) for _ in EXPECTED_IDS[name]]
    assert [ids[0] for ids in families] == EXPECTED_IDS[name]
    assert world.run(captured_event(name)).failed == []
    assert all(world.tags(member) == TEAM for ids in families for member in ids)
    assert world.outbox == []


def test_100_launches_in_10_groups_take_10_writes_and_a_replay_none(world):
    groups = [world.group(f"g{number}", group_tags(number)) for number in range(10)]
    families = [world.launch(groups[number % 10], bare=True) for number in range(100)]
    launches = [events.run_instances(ids[0]) for ids in families]
    run = world.run(*launches)
    assert world.strict.count("ec2", "autoscaling") == {
        "CreateTags": 10,
        "DescribeInstances": 1,
        "DescribeVolumes": 1,
        "DescribeNetworkInterfaces": 1,
        "DescribeAutoScalingGroups": 1,
    }
    assert run.metric("ResourcesTagged") == 300
    for number, ids in enumerate(families):
        assert [world.tags(member) for member in ids] == [group_tags(number % 10)] * 3
    world.run(*launches)
    assert len(world.strict.writes) == 10


def test_what_is_dropped_costs_no_call_at_all(world):
    run = world.run(
        events.run_instances(MISSING, errorCode="Client.DryRunOperation"),
        events.create_fleet(),
        events.api_call("CreateFleet", {}, {"fleet": {}}, service="appstream"),
        events.state_change(MISSING, "terminated"),
    )
    assert (run.failed, world.strict.calls) == ([], [])
    assert run.logged("batch")[0]["counts"] == {"messages": 4, "ignored": 4}


def test_a_kind_that_the_policy_leaves_out_is_not_read_or_tagged(world):
    world.set_policy("resources: [volume]\ndefaults: {a: b}")
    instance, volume, interface = world.launch(tags=TEAM)
    snapshot = events.api_call("CreateSnapshot", {}, {"snapshotId": "snap-0123456789abcdef0"})
    world.run(events.state_change(instance), snapshot, events.create_interface(interface))
    assert [world.tags(name) for name in (instance, volume, interface)] == [
        TEAM,
        TEAM | {"a": "b"},
        {},
    ]
    assert set(world.strict.count("ec2")) == {"DescribeInstances", "DescribeVolumes", "CreateTags"}


def test_a_volume_takes_a_default_and_then_its_instances_value(world):
    world.set_policy("defaults: {Team: nobody}")
    instance, volume = world.launch(tags=TEAM)[0], world.volume()
    world.run(events.create_volume(volume))
    assert (world.tags(volume), world.outbox) == ({"Team": "nobody"}, [])
    world.attach(volume, instance)
    attached = events.attach_volume(volume, instance) | {"time": now_iso(seconds_ago=30)}
    run = world.run(attached)
    assert world.tags(volume) == TEAM
    (line,) = run.logged("tagged")
    assert (line["resource_id"], line["event_id"]) == (volume, attached["id"])
    (change,) = line["changes"]
    assert (change["key"], change["old"], change["new"]) == ("Team", "nobody", "web")
    assert change["source"] == f"parent {instance}"
    assert run.metric("SecondsToTag") >= 30


def test_a_karpenter_nodes_late_children_get_its_class_tags_and_none_of_its_own(world):
    node = world.karpenter_node(class_tags=TEAM)[0]
    by_tag = {"node.k8s.amazonaws.com/instance_id": node}
    late = [
        world.interface(f"aws-K8S-{node}"),
        world.interface("aws-k8s-trunk-eni", by_tag),
        world.interface("aws-k8s-branch-eni", by_tag),
    ]
    volume = world.volume(attach_to=node)
    run = world.run(events.create_fleet(node), *map(events.create_interface, late))
    assert [world.tags(name) for name in (volume, *late)] == [
        TEAM,
        TEAM,
        TEAM | by_tag,
        TEAM | by_tag,
    ]
    assert (run.failed, world.outbox) == ([], [])
    assert "DescribeLaunchTemplateVersions" not in world.strict.count("ec2")


def test_an_interface_attached_later_inherits(world):
    instance, interface = world.launch(tags=TEAM)[0], world.interface()
    world.ec2.attach_network_interface(
        NetworkInterfaceId=interface, InstanceId=instance, DeviceIndex=1
    )
    world.run(events.attach_interface(interface, instance))
    assert (world.tags(interface), world.outbox) == (TEAM, [])


def test_another_services_interface_gets_policy_tags_and_no_retry(world):
    world.set_policy("defaults: {Team: nobody}")
    interfaces = [world.interface(text) for text in ("RDSNetworkInterface", "AWS Lambda VPC ENI-f")]
    world.run(*map(events.create_interface, interfaces))
    assert [world.tags(name) for name in interfaces] == [{"Team": "nobody"}] * 2
    assert world.outbox == []


def test_managed_resources_are_found_and_every_page_is_read(world):
    families = [world.launch(tags=TEAM) for _ in range(3)]
    world.strict.managed, world.strict.page_size = set(families[0]), 2
    world.run(events.run_instances(*(ids[0] for ids in families)))
    assert all(world.tags(member) == TEAM for ids in families for member in ids)


def test_awss_limits_are_met_without_a_refused_call(world):
    world.group("web", {"a/b": "x", "Team": "web"})
    instance, volume, interface = world.launch("web", bare=True)
    world.strict.serves_metadata_tags.add(instance)
    world.tag(interface, {f"k{n}": "v" for n in range(48)} | {"aws:extra": "x"})
    run = world.run(events.state_change(instance))
    assert (world.tags(instance), world.tags(volume)) == (TEAM, TEAM | {"a/b": "x"})
    assert len(world.tags(interface)) == 49
    assert "metadata" in run.notes(instance)["a/b"]["reason"]
    assert (len(world.strict.writes), run.failed) == (2, [])


def test_conflicts_and_missing_required_keys_are_logged_and_counted(world):
    world.set_policy("required: [Team, CostCenter]")
    instance, volume, _ = world.launch(tags=TEAM)
    world.tag(volume, {"Team": "hand"})
    run = world.run(events.state_change(instance))
    assert world.tags(volume) == {"Team": "hand"}
    assert run.notes(volume)["Team"].items() >= {"action": "conflict", "offered": "web"}.items()
    assert (run.metric("Conflicts"), run.metric("MissingRequiredKeys")) == (1, 3)


@pytest.mark.parametrize("read_only", [False, True])
def test_a_dry_run_logs_what_it_would_do(world, monkeypatch, read_only):
    monkeypatch.setenv("TAGHEIR_READ_ONLY", str(read_only))
    world.set_policy("mode: apply" if read_only else "mode: dry-run")
    run = world.run(events.state_change(world.launch(tags=TEAM)[0]))
    assert [line["changes"][0]["new"] for line in run.logged("dry-run")] == ["web", "web"]
    assert (world.strict.writes, run.metric("ResourcesTagged")) == ([], 0)


def test_off_takes_hold_at_once_and_reads_nothing(world):
    world.run(events.state_change(world.launch()[0]))
    world.set_policy("mode: off")
    world.strict.calls.clear()
    assert (
        world.run(events.state_change(world.launch(tags=TEAM)[0]), {"action": "sweep"}).failed == []
    )
    assert world.strict.count("ec2") == {}


def test_a_broken_policy_is_reported_and_the_last_valid_one_serves(world):
    for text in ("defaults: {v: one}", "defaults: {v: two}", *["mode: apply\ndefualts: {}"] * 60):
        world.set_policy(text)
    instance = world.launch()[0]
    run = world.run(events.state_change(instance))
    assert (world.tags(instance), run.failed, run.metric("InvalidPolicy")) == ({"v": "two"}, [], 1)
    assert "line 2, defualts" in run.logged("invalid-policy")[0]["error"]


@pytest.mark.parametrize("text", [None, "mode: wrong"])
def test_with_no_valid_policy_nothing_is_written_and_messages_stay(world, text):
    client("ssm").delete_parameter(Name=PARAMETER)
    if text:
        world.set_policy(text)
    run = world.run(events.state_change(world.launch(tags=TEAM)[0]), events.create_fleet())
    assert (run.failed, world.strict.writes, run.metric("InvalidPolicy")) == ([0], [], 1)


def test_a_malformed_message_harms_no_other(world):
    instance, volume, _ = world.launch(tags=TEAM)
    run = world.run("{not json", events.state_change(instance), {"detail": 5})
    assert (run.failed, world.tags(volume), run.metric("Failures")) == ([0, 2], TEAM, 2)


def test_a_bare_event_works_with_no_context_and_no_queue(world, monkeypatch):
    monkeypatch.delenv("TAGHEIR_QUEUE_URL")
    world.set_policy("defaults: {Account: '${account}'}")
    instance = world.launch()[0]
    assert handler(events.state_change(instance), None) == {"batchItemFailures": []}
    assert world.tags(instance) == {"Account": "123456789012"}
    with pytest.raises(EventFailed):
        handler(events.state_change(MISSING), None)


def test_a_tags_text_cannot_break_a_log_line(world, capsys):
    instance = world.launch(tags={"Team": 'a\n{"level":"ERROR"}\x9b2J\u2028'})[0]
    handler(events.state_change(instance), None)
    lines = capsys.readouterr().out.splitlines()
    assert all(line.startswith("{") and line.isascii() and line.isprintable() for line in lines)
    assert len(lines) == 4
