"""The dashboard and the saved Logs Insights queries."""

from collections.abc import Sequence

from aws_cdk import Aws, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_logs as logs
from constructs import Construct

from tagheir_blueprint.monitoring import GRAPHS, QUERIES
from tagheir_cdk.alarms import metric


class Dashboard(Construct):
    def __init__(
        self,
        scope: Construct,
        construct_id: str,
        log_group: logs.ILogGroup,
        alarms: Sequence[cloudwatch.IAlarm],
    ) -> None:
        super().__init__(scope, construct_id)
        stack_name = Stack.of(self).stack_name
        # Dashboards are global, so the name holds the Region.
        dashboard = cloudwatch.Dashboard(
            self, "Graphs", dashboard_name=f"{stack_name}-{Aws.REGION}"
        )
        dashboard.add_widgets(
            cloudwatch.AlarmStatusWidget(title="Alarms", alarms=alarms, width=8, height=6),
            *(
                cloudwatch.GraphWidget(title=name, left=list(map(metric, lines)), width=8)
                for name, lines in GRAPHS.items()
            ),
        )
        for title, query in QUERIES.items():
            logs.CfnQueryDefinition(
                self,
                title,
                name=f"{stack_name}/{title}",
                query_string=query,
                log_group_names=[log_group.log_group_name],
            )
