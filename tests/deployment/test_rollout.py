"""An organization's rollout on ministack, with this test playing StackSets' part.

ministack has no StackSets, so the test creates the members' stacks itself. It differs from AWS in
two more ways, for which the test makes up: its bucket policies know no organization, variable
or TLS, and its Lambda takes code only from the account's own buckets.
"""

import contextlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from tagheir_simulator import events
from tests.deployment.emulated import PARAMETER, Emulated, emulators, routed_to
from tests.deployment.released import released_environment
from tests.support.iam import ANYTHING, allowed_by, bucket_request
from tests.support.offline import ACCOUNT, REGION, ROOT
from tests.support.servers import client_for, eventually, moto_server, tags_in

pytestmark = pytest.mark.deployment

POLICY = """version: 2
inherit: {from: [parent, asg, account]}
tables:
  finance: {file: finance.csv, by: {Account: "${account.name}"}}
rules:
  - match: {ou: Workloads}
    tags: {CostCenter: "${table:finance.Centre}"}
"""
BUCKET = f"tagheir-{ACCOUNT}-{REGION}-an"
ORGANIZATION = "o-a1b2c3d4e5"
READER, UNLISTED = "555555555555", "666666666666"
CENTRES = {"shop": "1100", "lab": "0042"}


def create_organization(moto):
    """Returns the unit's id, and the id of each account in it."""
    org = client_for("organizations", moto)
    org.create_organization()
    root = org.list_roots()["Roots"][0]["Id"]
    unit = org.create_organizational_unit(
        ParentId=root, Name="Workloads", Tags=[{"Key": "Env", "Value": "prod"}]
    )["OrganizationalUnit"]["Id"]
    accounts = {}
    for name in CENTRES:
        made = org.create_account(
            Email=f"{name}@example.com", AccountName=name, Tags=[{"Key": "Owner", "Value": name}]
        )
        accounts[name] = made["CreateAccountStatus"]["AccountId"]
        org.move_account(AccountId=accounts[name], SourceParentId=root, DestinationParentId=unit)
    return unit, accounts


def deploy_administrator(aws, unit, **more):
    """Returns the member's template, which is left for this test to deploy."""
    shutil.rmtree(assembly := aws.folder / "cdk.out", ignore_errors=True)
    options = {"organization": ORGANIZATION, "targets": unit, "regions": REGION, **more}
    aws.cdk("synth", "--quiet", *(f"--context={name}={value}" for name, value in options.items()))
    (path,) = (p for p in assembly.glob("*.template.json") if "::StackSet" in p.read_text())
    template = json.loads(path.read_text())
    del template["Resources"]["Members"]
    path.write_text(json.dumps(template))
    aws.run(
        ROOT / "node_modules/.bin/cdk",
        "deploy",
        "--all",
        "--app",
        assembly,
        "--require-approval=never",
        "--no-notices",
    )
    (member,) = assembly.glob("asset.*.json")
    return json.loads(member.read_text())


def may_read_the_policy(aws, callers):
    """By the IAM simulator, from the bucket's policy as it was deployed."""
    deployed = json.loads(aws.client("s3").get_bucket_policy(Bucket=BUCKET)["Policy"])
    policy = f"arn:aws:s3:::{BUCKET}/policy/1/policy.yaml"
    requests = [
        bucket_request(caller, ORGANIZATION, path, "s3:GetObject", policy)
        for caller, path in callers.items()
    ]
    return allowed_by(ANYTHING, deployed, requests)


def admit(aws, accounts):
    """Spells the deployed grant out for each account, as ministack cannot work it out."""
    policy = json.loads(aws.client("s3").get_bucket_policy(Bucket=BUCKET)["Policy"])
    grant = next(statement for statement in policy["Statement"] if statement["Effect"] == "Allow")
    policy["Statement"] = [
        json.loads(json.dumps(grant).replace("${aws:PrincipalAccount}", account))
        | {"Sid": f"For{account}", "Condition": {"StringEquals": {"aws:PrincipalAccount": account}}}
        for account in accounts
    ]
    aws.client("s3").put_bucket_policy(Bucket=BUCKET, Policy=json.dumps(policy))


def deploy_member(member, template, change="create"):
    template = json.loads(json.dumps(template))
    (function,) = (
        r["Properties"]
        for n, r in template["Resources"].items()
        if n.startswith("TagheirFunction") and r["Type"].endswith("::Function")
    )
    function["Environment"]["Variables"] |= routed_to(member.moto)
    s3, key = member.client("s3"), function["Code"]["S3Key"]
    code = s3.get_object(Bucket=BUCKET, Key=key)["Body"].read()
    own = f"code-{member.account}"
    for each in template["Resources"].values():
        if "S3Bucket" in each.get("Properties", {}).get("Code", ()):
            each["Properties"]["Code"]["S3Bucket"] = own
    if change == "create":
        s3.create_bucket(Bucket=own, CreateBucketConfiguration={"LocationConstraint": REGION})
    s3.put_object(Bucket=own, Key=key, Body=code)

    formation, name = member.client("cloudformation"), f"StackSet-tagheir-{member.account}"
    getattr(formation, f"{change}_stack")(
        StackName=name,
        TemplateBody=json.dumps(template, separators=(",", ":")),
        Parameters=[{"ParameterKey": "AdministratorAccount", "ParameterValue": ACCOUNT}],
        Capabilities=["CAPABILITY_NAMED_IAM"],
    )
    formation.get_waiter(f"stack_{change}_complete").wait(
        StackName=name, WaiterConfig={"Delay": 2, "MaxAttempts": 75}
    )
    assert [stack["StackName"] for stack in formation.describe_stacks()["Stacks"]] == [name]
    (deployed,) = (
        f
        for f in member.client("lambda").list_functions()["Functions"]
        if f["Handler"].startswith("tagheir.handler")
    )
    member.outputs["LogGroup"] = deployed["LoggingConfig"]["LogGroup"]


def push(aws, text):
    (aws.folder / "policy.yaml").write_text(text)
    aws.run("tagheir", "policy", "push", aws.folder / "policy.yaml", "--yes")
    tell_publisher(aws, PARAMETER)


def tell_publisher(aws, parameter):
    """The bus takes no events from AWS's own sources, so this does what it would."""
    (rule,) = aws.matching_rules(changed := events.parameter_changed(parameter))
    (target,) = aws.client("events").list_targets_by_rule(Rule=rule)["Targets"]
    reply = aws.client("lambda").invoke(FunctionName=target["Arn"], Payload=json.dumps(changed))
    assert "FunctionError" not in reply, reply["Payload"].read()


@pytest.mark.parametrize("is_upgrade", [False, True], ids=["first deploy", "upgrade"])
def test_one_policy_gives_each_member_its_own_values_and_then_stops_them_all(tmp_path, is_upgrade):
    def assert_members_tag(group):
        for name, member in members.items():
            volume = member.launch(group, {"Team": "web"})
            expected = {"Team": "web", "Env": "prod", "Owner": name, "CostCenter": centres[name]}
            eventually(lambda m=member, v=volume, e=expected: tags_in(m.moto).get(v) == e)

    def push_table():
        rows = "".join(f"{name},{centre},900000\n" for name, centre in centres.items())
        (tmp_path / "finance.csv").write_text(f"Account,Centre,Budget\n{rows}")
        push(aws, POLICY)

    with contextlib.ExitStack() as running:
        aws, centres = running.enter_context(emulators(tmp_path)), CENTRES
        unit, accounts = create_organization(aws.moto)
        members = {
            name: Emulated(
                tmp_path,
                aws.endpoint,
                running.enter_context(moto_server(tmp_path, account)),
                account,
            )
            for name, account in accounts.items()
        }
        callers = {accounts["shop"]: f"{unit}/", READER: "", UNLISTED: ""}
        with mock.patch.dict(aws.environment, released_environment(tmp_path) if is_upgrade else {}):
            aws.cdk("bootstrap", f"aws://{ACCOUNT}/{REGION}")
            first = deploy_administrator(aws, unit)
            # The last release let the whole organization read.
            assert may_read_the_policy(aws, callers) == [True, is_upgrade, is_upgrade]
            admit(aws, accounts.values())
            with ThreadPoolExecutor() as pool:
                list(pool.map(deploy_member, members.values(), [first] * 2))
            push_table()

        if is_upgrade:
            # The changelog's step. One member then stays on the last release.
            template = deploy_administrator(aws, unit, policy_readers=READER)
            assert may_read_the_policy(aws, callers) == [True, True, False]
            admit(aws, accounts.values())
            deploy_member(members["shop"], template, "update")
        assert_members_tag("under-the-old-table")
        centres = {name: f"{centre}-b" for name, centre in CENTRES.items()}
        push_table()
        assert_members_tag("under-the-new-table")

        with ThreadPoolExecutor() as pool:
            pausing, name = pool.submit(aws.run, "tagheir", "pause"), f"{PARAMETER}-pause"
            eventually(lambda: aws.client("ssm").get_parameters(Names=[name])["Parameters"])
            tell_publisher(aws, name)
            pausing.result()
        for member in members.values():
            volume = member.launch("second", {"Team": "web"})
            eventually(lambda m=member: m.logged("off"))
            assert volume not in tags_in(member.moto)
