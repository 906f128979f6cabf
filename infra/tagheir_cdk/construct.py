"""The construct: rules -> queue -> function, with its policy, role and monitoring."""

from collections.abc import Sequence
from pathlib import Path

from aws_cdk import Duration, RemovalPolicy, Token
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_eks as eks
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns
from constructs import Construct

from tagheir.aws.kubernetes import READER_GROUP
from tagheir.model.kinds import standard_and
from tagheir.settings import DEFAULT_CONCURRENCY, DEFAULT_PARAMETER, HANDLER
from tagheir_cdk import permissions
from tagheir_cdk.alarms import Alarms
from tagheir_cdk.bundling import function_code
from tagheir_cdk.dashboard import Dashboard
from tagheir_cdk.deploy_helper import DeployHelper
from tagheir_cdk.options import check_options
from tagheir_cdk.organization.hub import Hub
from tagheir_cdk.policy_parameter import set_policy, valid_policy_file
from tagheir_cdk.queueing import BATCH_SIZE, BATCH_WINDOW_SECONDS, TIMEOUT_SECONDS, Queueing
from tagheir_cdk.runtime import RUNTIME, role_with_logs
from tagheir_cdk.state_table import state_table
from tagheir_cdk.tables import TableBucket, grant_urls
from tagheir_cdk.trail import WriteEventsTrail


class Tagheir(Construct):
    """tagheir for the stack's account and Region. docs/deploy.md describes each option."""

    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        *,
        policy: str | Path | None = None,
        parameter_name: str = DEFAULT_PARAMETER,
        clusters: Sequence[str] = (),
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
        security_groups: Sequence[ec2.ISecurityGroup] | None = None,
        sweep_rate: Duration | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        log_retention: logs.RetentionDays = logs.RetentionDays.THREE_MONTHS,
        permissions_boundary: iam.IManagedPolicy | None = None,
        topic: sns.ITopic | None = None,
        alarm_email: str | None = None,
        dashboard: bool = True,
        create_trail: bool = False,
        read_only: bool = False,
        table_bucket: bool = False,
        table_urls: Sequence[str] = (),
        resources: Sequence[str] | None = None,
        # Only for `TagheirOrganization`: where a member gets its code and its policy.
        _hub: Hub | None = None,
    ) -> None:
        super().__init__(scope, construct_id)
        sweep_rate = sweep_rate or Duration.hours(1)
        check_options(
            parameter_name=parameter_name,
            clusters=clusters,
            sweep_rate=sweep_rate,
            concurrency=concurrency,
            alarm_email=alarm_email,
            table_urls=table_urls,
            resources=resources,
        )
        file = None if policy is None else valid_policy_file(policy)
        if vpc is None and (vpc_subnets or security_groups):
            raise ValueError("vpc_subnets and security_groups need vpc too.")
        if permissions_boundary:
            iam.PermissionsBoundary.of(self).apply(permissions_boundary)

        # The log is the only record of the values that `enforce` replaced, so it is kept.
        self.role, self.log_group = role_with_logs(
            self, log_retention, RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE
        )
        queueing = Queueing(self, "Queue", self.role.role_arn, parameter_name, sweep_rate)
        self.queue, self.dead_letter_queue = queueing.queue, queueing.dead_letters
        table = state_table(self)
        for statement in (
            *permissions.statements(
                None if _hub else parameter_name,
                self.queue.queue_arn,
                table.table_arn,
                read_only,
                resources or standard_and(),
            ),
            *(permissions.vpc_statements() if vpc else ()),
        ):
            self.role.add_to_policy(statement)
        permissions.acknowledge_wildcards(self.role)
        tables = TableBucket(self, "Tables") if table_bucket or (file and file.files) else None
        named = [spec.file for spec in file.policy.tables.values() if spec.is_url] if file else []
        grant_urls(self.role, [*table_urls, *named])
        if tables:
            tables.grant(self.role, "s3:GetObject")
        if _hub:
            _hub.grant_read(self.role)

        self.function = lambda_.Function(
            self,
            "Function",
            description="Gives EC2 resources their owners' tags",
            runtime=RUNTIME,
            architecture=lambda_.Architecture.ARM_64,
            handler=HANDLER,
            code=_hub.code(self) if _hub else function_code(self),
            # Chosen for the CPU that comes with it: see docs/performance.md.
            memory_size=1024,
            timeout=Duration.seconds(TIMEOUT_SECONDS),
            role=self.role,
            log_group=self.log_group,
            environment={
                "TAGHEIR_POLICY_PARAMETER": parameter_name,
                "TAGHEIR_QUEUE_URL": self.queue.queue_url,
                "TAGHEIR_STATE_TABLE": table.table_name,
                "TAGHEIR_CLUSTERS": ",".join(clusters),
                "TAGHEIR_CONCURRENCY": str(concurrency),
                "TAGHEIR_READ_ONLY": str(read_only).lower(),
                **(_hub.environment if _hub else {}),
                **({"TAGHEIR_RESOURCES": ",".join(resources)} if resources else {}),
                **({"TAGHEIR_TABLE_BUCKET": tables.bucket.bucket_name} if tables else {}),
            },
            # Retries and sweeps pass through the function's own queue, each with its own bound.
            recursive_loop=lambda_.RecursiveLoop.ALLOW,
            vpc=vpc,
            vpc_subnets=vpc_subnets,
            security_groups=security_groups,
        )
        self.function.add_event_source_mapping(
            "Batches",
            event_source_arn=self.queue.queue_arn,
            batch_size=BATCH_SIZE,
            max_batching_window=Duration.seconds(BATCH_WINDOW_SECONDS),
            max_concurrency=concurrency,
            report_batch_item_failures=True,
        )
        helper = DeployHelper(self, "Policy", log_retention, handles_files=bool(tables))
        helper.delay_rules(queueing)
        if _hub is None:
            # Its change is what starts the first sweep.
            set_policy(helper, parameter_name, file, tables, after=queueing.rules)
        # An event that came before the policy would wait out the visibility timeout.
        self.function.node.add_dependency(helper)

        for index, cluster in enumerate(dict.fromkeys(clusters)):
            eks.CfnAccessEntry(
                self,
                f"Access{index}" if Token.is_unresolved(cluster) else f"Access-{cluster}",
                cluster_name=cluster,
                principal_arn=self.role.role_arn,
                kubernetes_groups=[READER_GROUP],
            )
        if create_trail:
            WriteEventsTrail(self, "Trail")
        alarms = Alarms(self, "Alarms", self.function, queueing, sweep_rate, topic, alarm_email)
        self.topic = alarms.topic
        if dashboard:
            Dashboard(self, "Dashboard", self.log_group, alarms.all)
