"""The construct that rolls tagheir out to an organization."""

import atexit
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from aws_cdk import App, Aws, CfnOutput, CfnStackSet, Duration, Environment, Stack
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3_assets as assets
from constructs import Construct

from tagheir.settings import DEFAULT_CONCURRENCY, DEFAULT_PARAMETER
from tagheir_cdk.options import REGION, check_options
from tagheir_cdk.organization.hub import Hub
from tagheir_cdk.organization.member import ADMINISTRATOR_PARAMETER, member_stack
from tagheir_cdk.organization.publishing import Publishing
from tagheir_cdk.organization.regional import Regional
from tagheir_cdk.policy_parameter import set_policy, valid_policy_file

STACK_NAME, STACK_SET_NAME = "TagheirOrganization", "tagheir"


class TagheirOrganization(Construct):
    """A stack for each Region of the administrator account, and a StackSet for the members.

    The first Region holds the policy's parameter. docs/organization.md describes each option.
    """

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        organization: str,
        targets: Sequence[str],
        regions: Sequence[str],
        management_account: bool = False,
        failure_tolerance: int = 0,
        max_concurrent: int = 10,
        reader_role: bool = False,
        policy: str | Path | None = None,
        parameter_name: str = DEFAULT_PARAMETER,
        table_urls: Sequence[str] = (),
        alarm_email: str | None = None,
        read_only: bool = False,
        resources: Sequence[str] | None = None,
        sweep_rate: Duration | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        log_retention: logs.RetentionDays = logs.RetentionDays.THREE_MONTHS,
        permissions_boundary: str | None = None,
        create_trail: bool = False,
    ) -> None:
        super().__init__(scope, construct_id)
        _check_rollout(organization, targets, regions, failure_tolerance, max_concurrent)
        check_options(
            parameter_name=parameter_name,
            clusters=(),
            sweep_rate=sweep_rate or Duration.hours(1),
            concurrency=concurrency,
            alarm_email=alarm_email,
            table_urls=table_urls,
            resources=resources,
        )
        file = None if policy is None else valid_policy_file(policy)
        regions, call_as = (
            list(dict.fromkeys(regions)),
            "SELF" if management_account else "DELEGATED_ADMIN",
        )

        self.stacks = [
            Stack(
                self,
                region,
                stack_name=STACK_NAME,
                env=Environment(region=region),
                description="tagheir: what the members of an organization share",
            )
            for region in regions
        ]
        home, *_ = [
            Regional(stack, "Hub", organization, log_retention, alarm_email)
            for stack in self.stacks
        ]
        first, *others = self.stacks
        for stack in others:
            first.add_dependency(stack)

        named = [spec.file for spec in file.policy.tables.values() if spec.is_url] if file else []
        publishing = Publishing(
            first,
            "Publisher",
            hubs=[Hub(Aws.ACCOUNT_ID, home.hub.code_hash, region) for region in regions],
            parameter=parameter_name,
            table_urls=[*table_urls, *named],
            retention=log_retention,
            topic=home.topic,
            environment={"TAGHEIR_STACK_SET": STACK_SET_NAME, "TAGHEIR_CALL_AS": call_as},
        )
        publishing.node.add_dependency(home.store)
        value = set_policy(home.helper, parameter_name, file, home.store, after=publishing.rules)
        # No member may start before there is a policy for it to read.
        home.helper.allow(["lambda:InvokeFunction"], publishing.function.function_arn)
        published = home.helper.step(
            "Published",
            "Published",
            {"Invoke": publishing.function.function_name, "Regions": regions},
        )
        published.node.add_dependency(value)

        options = {
            "read_only": read_only,
            "resources": resources,
            "sweep_rate": sweep_rate,
            "concurrency": concurrency,
            "log_retention": log_retention,
            "permissions_boundary": permissions_boundary,
            "create_trail": create_trail,
        }
        # In an app of its own, so that `cdk deploy --all` does not deploy it here.
        folder = tempfile.mkdtemp(prefix="tagheir-member-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        app = App(outdir=folder, auto_synth=False)
        member = member_stack(app, home.hub.code_hash, options, regions[0] if reader_role else None)
        template = Path(app.synth().directory, member.template_file)
        self.stack_set = CfnStackSet(
            first,
            "Members",
            stack_set_name=STACK_SET_NAME,
            description="tagheir, in each account of the target units",
            permission_model="SERVICE_MANAGED",
            call_as=call_as,
            capabilities=["CAPABILITY_NAMED_IAM"],
            template_url=assets.Asset(first, "MemberTemplate", path=str(template)).http_url,
            parameters=[
                CfnStackSet.ParameterProperty(
                    parameter_key=ADMINISTRATOR_PARAMETER, parameter_value=Aws.ACCOUNT_ID
                )
            ],
            auto_deployment=CfnStackSet.AutoDeploymentProperty(
                enabled=True, retain_stacks_on_account_removal=False
            ),
            # Accounts that join at the same time then wait their turn, instead of failing.
            managed_execution={"Active": True},
            operation_preferences=CfnStackSet.OperationPreferencesProperty(
                failure_tolerance_count=failure_tolerance,
                max_concurrent_count=max_concurrent,
                # The strict mode would hold the concurrency to the tolerance plus one.
                concurrency_mode="SOFT_FAILURE_TOLERANCE",
                region_concurrency_type="SEQUENTIAL",
                region_order=regions,
            ),
            stack_instances_group=[
                CfnStackSet.StackInstancesProperty(
                    deployment_targets=CfnStackSet.DeploymentTargetsProperty(
                        organizational_unit_ids=list(dict.fromkeys(targets))
                    ),
                    regions=regions,
                )
            ],
        )
        self.stack_set.node.add_dependency(published, home.copied, home.store, home.topic)
        CfnOutput(first, "PolicyParameter", value=parameter_name)
        for stack in self.stacks:
            CfnOutput(stack, "Bucket", value=home.hub.bucket_name)
            CfnOutput(stack, "AlarmTopic", value=home.hub.topic_arn)


def _check_rollout(
    organization: str,
    targets: Sequence[str],
    regions: Sequence[str],
    tolerance: int,
    concurrent: int,
) -> None:
    if not re.fullmatch(r"o-[a-z0-9]{10,32}", organization):
        raise ValueError(f"organization: {organization!r} is not an id such as o-a1b2c3d4e5.")
    for name, given, pattern, example in (
        (
            "targets",
            targets,
            r"ou-[a-z0-9]{4,32}-[a-z0-9]{8,32}|r-[a-z0-9]{4,32}",
            "ou-a1b2-c3d4e5f6 or r-a1b2",
        ),
        ("regions", regions, REGION, "eu-west-1"),
    ):
        if (
            isinstance(given, str)
            or not given
            or not all(re.fullmatch(pattern, each) for each in given)
        ):
            raise ValueError(f"{name}: an organization needs a list of them, such as {example}.")
    if tolerance < 0 or concurrent < 1:
        raise ValueError("failure_tolerance and max_concurrent count accounts: at least 0, and 1.")
