"""The administrator's stacks and the member's template."""

import json
import re

import pytest
from aws_cdk import App
from aws_cdk.assertions import Template
from cdk_nag import AwsSolutionsChecks
from cfnlint import ManualArgs, lint_file

from tagheir.aws.gateway import Aws
from tagheir.deploying import cloudformation
from tagheir_cdk.organization.member import member_stack
from tagheir_cdk.stack import add_stacks
from tests.support.iam import ANYTHING, allowed_by, bucket_request
from tests.support.offline import ACCOUNT, REGION
from tests.support.stacks import CONTEXT, ORGANIZATION, resolved, rollout

MEMBER, SIBLING = "111111111111", "222222222222"
PATHS = {
    MEMBER: "ou-a1b2-c3d4e5f6/",
    SIBLING: "ou-a1b2-11111111/ou-a1b2-c3d4e5f6/ou-a1b2-22222222/",
    "333333333333": "ou-a1b2-c3d4e5f6x/",
    "444444444444": "ou-a1b2-readers1/",
}
BUCKET = f"arn:aws:s3:::tagheir-{ACCOUNT}-{REGION}-an"


def of_type(template, kind, named=""):
    resources = resolved(template["Resources"])
    return [
        r["Properties"]
        for name, r in resources.items()
        if r["Type"].endswith(kind) and name.startswith(named)
    ]


def test_the_set_follows_accounts_with_careful_defaults_once_everything_is_published():
    *hubs, home = rollout().stacks
    (members,) = of_type(rollout().home, "StackSet")
    assert (members["PermissionModel"], members["CallAs"]) == ("SERVICE_MANAGED", "DELEGATED_ADMIN")
    assert members["AutoDeployment"] == {"Enabled": True, "RetainStacksOnAccountRemoval": False}
    assert members["OperationPreferences"]["FailureToleranceCount"] == 0
    assert members["Parameters"] == [
        {"ParameterKey": "AdministratorAccount", "ParameterValue": ACCOUNT}
    ]
    assert [stack.region for stack in home.dependencies] == [hub.region for hub in hubs]
    before = " ".join(rollout().home["Resources"]["Members"]["DependsOn"])
    assert ("HelperPublished" in before, "HelperTargets" in before) == (True, True)
    # Or `mode: off` would wait for a run through the accounts.
    assert "ReservedConcurrentExecutions" not in json.dumps(rollout().home)
    # A failed rollout has no bucket to delete.
    assert of_type(rollout().home, "S3::Bucket") == []
    assert of_type(rollout().away, "StackSet") == []


def test_a_member_needs_no_bootstrap_and_has_no_dashboard_topic_or_parameter():
    member, text = rollout().member, json.dumps(rollout().member)
    assert (list(member["Parameters"]), "Rules" in member) == (["AdministratorAccount"], False)
    for absent in (
        "cdk-hnb659fds",
        "Dashboard",
        "QueryDefinition",
        "SNS::Topic",
        "PutParameter",
    ):
        assert absent not in text
    topic = f"arn:aws:sns:{REGION}:AdministratorAccount:tagheir-alarms"
    assert {action for alarm in of_type(member, "Alarm") for action in alarm["AlarmActions"]} == {
        topic
    }
    for template in (member, rollout().home, rollout().away):
        assert all("PermissionsBoundary" in role for role in of_type(template, "IAM::Role"))
    assert "Parameter" not in json.dumps(of_type(member, "IAM::Policy", "Tagheir"))
    reader = [r for name, r in member["Resources"].items() if name.startswith("Reader")]
    assert [resource["Condition"] for resource in reader] == ["IsFirstRegion"] * 2


@pytest.mark.deployment
def test_cdk_nag_and_cfn_lint_find_nothing_in_any_template():
    member_stack(members_app := App(), "hash", {"create_trail": True}, REGION)
    members_app.synth()
    for app in (rollout().app, members_app):
        report = AwsSolutionsChecks(app).validate_scope(app)
        assert [violation.rule_name for violation in report.violations] == []
    arguments = ManualArgs(regions=[REGION], ignore_checks=["W3005"])
    assert [
        str(finding) for path in rollout().paths for finding in lint_file(path, config=arguments)
    ] == []


def allowed(identity_policy, *requests):
    """A request has the caller's account and organization, an action, a key, and TLS or not."""
    (bucket,) = of_type(rollout().away, "BucketPolicy")
    text = re.sub(r"HubBucket\w+", BUCKET, json.dumps(bucket["PolicyDocument"]))
    listed = [
        bucket_request(
            caller, organization, PATHS.get(caller, ""), action, f"{BUCKET}/{key}".rstrip("/"), tls
        )
        for caller, organization, action, key, tls in requests
    ]
    return allowed_by(identity_policy, json.loads(text), listed)


def test_even_its_administrator_can_only_read_and_only_a_members_own_facts():
    keys = ["code/a.zip", "policy/1/policy.yaml", "tables/1/a.csv", f"accounts/1/{MEMBER}.json"]
    reads = [(MEMBER, ORGANIZATION, "s3:GetObject", key, "true") for key in keys]
    refused = [
        *((MEMBER, "o-outsider00", "s3:GetObject", key, "true") for key in keys),
        *(
            (MEMBER, ORGANIZATION, action, key, "true")
            for key in keys
            for action in ("s3:PutObject", "s3:DeleteObject")
        ),
        (MEMBER, ORGANIZATION, "s3:GetObject", f"accounts/1/{SIBLING}.json", "true"),
        (MEMBER, ORGANIZATION, "s3:ListBucket", "", "true"),
        (MEMBER, ORGANIZATION, "s3:GetObject", keys[1], "false"),
    ]
    assert allowed(ANYTHING, *reads, *refused) == [True] * len(reads) + [False] * len(refused)


def test_only_the_targets_and_the_policy_readers_read_the_bucket():
    callers = [*PATHS, "555555555555", "666666666666"]
    requests = [(each, ORGANIZATION, "s3:GetObject", "tables/1/a.csv", "true") for each in callers]
    assert allowed(ANYTHING, *requests) == [True, True, False, True, True, False]


@pytest.mark.parametrize("role", ["TagheirRole", "Reader"])
def test_the_members_roles_may_read_what_is_published_for_it(role):
    (policy,) = of_type(rollout().member, "IAM::Policy", role)
    text = (
        json.dumps(policy["PolicyDocument"])
        .replace(ACCOUNT, MEMBER)
        .replace("AdministratorAccount", ACCOUNT)
    )
    statements = [s for s in json.loads(text)["Statement"] if s["Action"] == "s3:GetObject"]
    keys = ["policy/1/policy.yaml", "tables/1/a.csv", f"accounts/1/{MEMBER}.json"]
    requests = [(MEMBER, ORGANIZATION, "s3:GetObject", key, "true") for key in keys]
    assert allowed({"Version": "2012-10-17", "Statement": statements}, *requests) == [True] * 3


def test_the_reader_only_reads_and_the_publisher_cannot_write_code():
    (reader,) = of_type(rollout().member, "IAM::Policy", "Reader")
    verbs = re.findall(r'"\w+:([A-Z][a-z]+)\w*"', json.dumps(reader["PolicyDocument"]))
    assert set(verbs) == {"Describe", "Get", "List", "Filter", "Lookup", "Test"}
    (publisher,) = of_type(rollout().home, "IAM::Policy", "Publisher")
    (writes,) = (
        s for s in publisher["PolicyDocument"]["Statement"] if "s3:PutObject" in s["Action"]
    )
    assert {arn.split("/")[1] for arn in writes["Resource"]} == {"policy", "tables", "accounts"}


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        (CONTEXT | {"organization": "acme"}, "not an id"),
        (CONTEXT | {"targets": "Workloads"}, "targets: an organization needs"),
        ({"organization": ORGANIZATION, "targets": "r-a1b2"}, "regions: an organization needs"),
        (CONTEXT | {"dashboard": "true"}, "dashboard is for a single account"),
        (CONTEXT | {"clusters": "prod"}, "replaces the role of each existing member"),
        (CONTEXT | {"role_name": "a/b"}, "not a role's name"),
        (CONTEXT | {"targets": "r-a1b2,ou-a1b2-c3d4e5f6"}, "Give the root alone"),
        (CONTEXT | {"regions": "eu-west-1,me-central-1"}, "me-central-1 has no bucket names"),
        (CONTEXT | {"policy_readers": "shop"}, "accounts' and units' ids"),
        (CONTEXT | {"policy_readers": [f"{n:012}" for n in range(150)]}, "over 150 entries"),
        (CONTEXT | {"max_concurrent": "0"}, "at least"),
        ({"targets": "r-a1b2"}, "needs -c organization"),
    ],
)
def test_a_bad_option_fails_at_synth(context, cause):
    with pytest.raises(ValueError, match=cause):
        add_stacks(App(context=context))


def test_putting_another_region_first_is_refused_before_anything_moves(monkeypatch):
    monkeypatch.setattr(cloudformation, "_is_rolling_back", lambda aws, stack: False)
    (before,) = of_type(rollout().away, "TagheirCode")
    update = {"RequestType": "Update", "StackId": "s", "OldResourceProperties": before}
    with pytest.raises(ValueError, match=f"in {REGION}. Keep it first"):
        cloudformation.act(
            Aws(), update | {"ResourceProperties": before | {"FirstRegion": "us-east-2"}}
        )


def test_a_target_inside_another_is_refused_before_the_set_changes(moto, monkeypatch):
    monkeypatch.setattr(cloudformation, "_is_rolling_back", lambda aws, stack: False)
    parents = {"ou-inner": "ou-middle", "ou-middle": "ou-outer"}
    moto.answers["organizations:ListParents"] = lambda request: {
        "Parents": [{"Id": parents.get(request["ChildId"], "r-root")}]
    }

    def deploy(*targets):
        event = {"RequestType": "Update", "StackId": "s"}
        return cloudformation.act(Aws(), event | {"ResourceProperties": {"Targets": targets}})

    assert deploy("ou-inner", "ou-apart") == {}
    with pytest.raises(ValueError, match="ou-inner is inside the target ou-outer"):
        deploy("ou-outer", "ou-apart", "ou-inner")


def test_a_members_role_is_named_only_if_asked_and_no_access_entry_is_made():
    options = {"clusters": ["prod"], "role_name": "tags"}
    named = Template.from_stack(member_stack(App(), "hash", options, None)).to_json()
    (role,), (function,) = (
        of_type(named, kind, name)
        for kind, name in (("IAM::Role", "TagheirRole"), ("::Function", "TagheirFunction"))
    )
    assert (role["RoleName"], of_type(named, "AccessEntry")) == (f"tags-{REGION}", [])
    assert function["Environment"]["Variables"]["TAGHEIR_CLUSTERS"] == "prod"
    assert "RoleName" not in of_type(rollout().member, "IAM::Role", "TagheirRole")[0]
