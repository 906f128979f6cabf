"""Warnings where a tag would move a resource into or out of a backup, a schedule or a command."""

import re

import botocore.session
import pytest
from botocore.validate import validate_parameters

from tagheir.policy import parse_policy
from tests.support.drivers import SWEEP

DAILY = {"Key": "Backup", "Value": "daily"}
CONDITION = [{"ConditionKey": "aws:ResourceTag/Backup", "ConditionValue": "daily"}]
LISTED = [{"ConditionType": "STRINGEQUALS", "ConditionKey": "Backup", "ConditionValue": "daily"}]
VOLUMES = "arn:aws:ec2:*:*:volume/*"


def answer(moto, call, reply):
    """Each made-up reply is held to the API's own model."""
    service, operation = call.split(":")
    model = botocore.session.get_session().get_service_model(service)
    validate_parameters(reply, model.operation_model(operation).output_shape)
    moto.answers[call] = reply


def backup(moto, opted_in=True, **selection):
    plan = {"BackupPlanId": "p", "BackupPlanName": "nightly"}
    selection |= {"SelectionName": "tagged", "IamRoleArn": "role"}
    answer(moto, "backup:ListBackupPlans", {"BackupPlansList": [plan]})
    answer(
        moto, "backup:DescribeRegionSettings", {"ResourceTypeOptInPreference": {"EBS": opted_in}}
    )
    answer(moto, "backup:ListBackupSelections", {"BackupSelectionsList": [{"SelectionId": "s-1"}]})
    answer(moto, "backup:GetBackupSelection", {"BackupSelection": selection})


def lifecycle(moto, default=False, **details):
    policy = {"PolicyId": "policy-1", "Description": "snapshots", "DefaultPolicy": default}
    answer(moto, "dlm:GetLifecyclePolicies", {"Policies": [policy]})
    answer(moto, "dlm:GetLifecyclePolicy", {"Policy": policy | {"PolicyDetails": details}})


def recycle_bin(moto, **rule):
    listed = {"Rules": [{"Identifier": "abcdefghijk"}]}
    moto.answers["rbin:ListRules"] = lambda r: listed if r["ResourceType"] == "EBS_VOLUME" else {}
    answer(moto, "rbin:GetRule", {"Description": "keep", **rule})


def association(moto, *targets):
    listed = [{"Key": key, "Values": values} for key, *values in targets]
    entry = {"AssociationId": "a-1", "Name": "AWS-RunPatchBaseline", "Targets": listed}
    answer(moto, "ssm:ListAssociations", {"Associations": [entry]})


@pytest.fixture
def volume(moto):
    """Of 4 TB, on an instance that has Backup=daily and a root volume with its own value."""
    instance, root, _ = moto.launch(tags={"Backup": "daily"})
    moto.tag(root, {"Backup": "never"})
    return moto.volume(attach_to=instance, size=4096)


def like(value):
    return [CONDITION[0] | {"ConditionValue": value}]


CASES = {
    "listed tag": (backup, {"ListOfTags": LISTED}, "into"),
    "condition": (
        backup,
        {"Resources": [VOLUMES], "Conditions": {"StringEquals": CONDITION}},
        "into",
    ),
    "like": (backup, {"Resources": ["*"], "Conditions": {"StringLike": like("d*y")}}, "into"),
    "only a star is wild": (backup, {"Conditions": {"StringLike": like("d?ily")}}, None),
    "not equal": (
        backup,
        {"Resources": ["*"], "Conditions": {"StringNotEquals": CONDITION}},
        "out of",
    ),
    "not like": (
        backup,
        {"Resources": ["*"], "Conditions": {"StringNotLike": like("*")}},
        "out of",
    ),
    "selected anyway": (backup, {"Resources": [VOLUMES], "ListOfTags": LISTED}, None),
    "excluded anyway": (backup, {"ListOfTags": LISTED, "NotResources": [VOLUMES]}, None),
    "another service": (
        backup,
        {"Resources": ["arn:aws:rds:*"], "Conditions": {"StringEquals": CONDITION}},
        None,
    ),
    "not opted in": (backup, {"opted_in": False, "ListOfTags": LISTED}, None),
    "named, so opted in": (
        backup,
        {
            "opted_in": False,
            "Resources": ["arn:aws:ec2:*"],
            "Conditions": {"StringEquals": CONDITION},
        },
        "into",
    ),
    "target": (lifecycle, {"ResourceTypes": ["VOLUME"], "TargetTags": [DAILY]}, "into"),
    "instances only": (lifecycle, {"ResourceTypes": ["INSTANCE"], "TargetTags": [DAILY]}, None),
    "other case": (
        lifecycle,
        {"ResourceTypes": ["VOLUME"], "TargetTags": [DAILY | {"Value": "Daily"}]},
        None,
    ),
    "data volume": (
        lifecycle,
        {
            "ResourceTypes": ["INSTANCE"],
            "TargetTags": [DAILY],
            "Parameters": {"ExcludeDataVolumeTags": [DAILY]},
        },
        "out of",
    ),
    "default policy": (
        lifecycle,
        {"default": True, "ResourceType": "VOLUME", "Exclusions": {"ExcludeTags": [DAILY]}},
        "out of",
    ),
    "retained": (
        recycle_bin,
        {"ResourceTags": [{"ResourceTagKey": "Backup", "ResourceTagValue": "daily"}]},
        "into",
    ),
    "not retained": (
        recycle_bin,
        {"ExcludeResourceTags": [{"ResourceTagKey": "Backup", "ResourceTagValue": "daily"}]},
        "out of",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_plan_says_which_way_a_volume_moves(moto, cli, volume, case):
    set_up, settings, direction = CASES[case]
    set_up(moto, **settings)
    moves = [re.match(r"this moves (.*?) the ", w)[1] for w in cli.json("plan")["warnings"]]
    assert moves == ([f"1 volume (4,096 GiB) {direction}"] if direction else [])


def test_every_command_warns_by_name_and_id_and_the_advice_works(moto, cli, volume):
    backup(moto, ListOfTags=LISTED)
    moto.set_policy("inherit: {exclude: 'temp-*'}")
    (warning,) = cli.json("plan")["warnings"]
    assert "into the AWS Backup selection 'nightly/tagged' (s-1), by the tag Backup" in warning
    assert warning in cli("plan").stderr
    assert warning in cli("apply", answer="n\n", expect=1).stderr
    assert cli.json("explain", volume)["warnings"] == [warning]
    advised = "inherit:\n  " + warning.split("`")[1]
    assert parse_policy(advised).exclude == ("temp-*", "Backup")
    assert cli.json("plan", "--policy", cli.file(advised))["warnings"] == []
    moto.drain(SWEEP)
    moto.set_policy("mode: off")
    (warning,) = cli.json("undo", "--yes")["warnings"]
    assert "1 volume (4,096 GiB) out of the AWS Backup selection" in warning
    assert "exclude" not in warning


@pytest.mark.parametrize(
    ("targets", "moves"),
    [
        ([("tag:Patch", "a", "weekly")], True),
        ([("tag-key", "Patch")], True),
        ([("tag:Patch", "weekly"), ("tag:Env", "dev")], False),
        ([("InstanceIds", "*")], False),
    ],
)
def test_an_association_needs_every_target_to_hold(moto, cli, targets, moves):
    moto.launch(moto.group("web", {"Patch": "weekly", "Env": "prod"}), bare=True)
    association(moto, *targets)
    expected = "this moves 1 instance (8 GiB) into the Systems Manager association 'AWS-RunPatch"
    assert [w.startswith(expected) for w in cli.json("plan")["warnings"]] == [True] * moves


def test_selectors_that_cannot_be_read_cost_one_note_and_hide_no_others(moto, cli, volume):
    lifecycle(moto, ResourceTypes=["VOLUME"], TargetTags=[DAILY])
    moto.strict.fail("ListBackupPlans", "AccessDeniedException")
    moto.strict.fail("ListRules", "timeout")
    note, warning = cli("plan").stderr.splitlines()
    assert "AWS Backup (AccessDeniedException), Recycle Bin (ReadTimeoutError)" in note
    assert "policy-1" in warning


def test_a_plan_with_no_changes_reads_no_selectors(moto, cli):
    moto.launch()
    cli("plan")
    assert moto.strict.count("backup", "dlm", "rbin") == {}


def test_doctor_warns_of_a_key_that_can_be_inherited_until_it_is_excluded(moto, cli):
    backup(moto, ListOfTags=LISTED)
    document = cli.json("doctor", expect=1)
    (warning,) = document["warnings"]
    assert warning.startswith("Backup can be inherited, and the AWS Backup selection")
    assert {check["name"]: check["ok"] for check in document["checks"]}["selectors"]
    assert "warn      selectors" in cli("doctor", expect=1).stdout
    moto.set_policy("inherit: {exclude: Backup}")
    assert cli.json("doctor", expect=1)["warnings"] == []
