"""The dashboard and the saved Logs Insights queries."""

from collections.abc import Sequence

from aws_cdk import Aws, Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_logs as logs
from constructs import Construct

from tagheir.function.telemetry import Metric
from tagheir_cdk.alarms import metric

_QUERIES = {
    "What happened to this resource": (
        'filter @message like "PASTE-THE-ID-HERE" | fields @timestamp, type, message, @message'
    ),
    "Conflicts": ("""filter @message like '"action":"conflict"' | fields @timestamp, @message"""),
    "Values that were replaced or removed": (
        """filter type = "tagged" and @message like /"action":"(change|remove)"/"""
        " | fields @timestamp, resource_id, event_id, @message"
    ),
    "Errors and warnings": (
        'filter level in ["ERROR", "WARNING"] | fields @timestamp, type, message, error, cause'
    ),
    "Sweeps": (
        'filter type = "sweep"'
        " | fields @timestamp, seen, tagged, rewritten, left_for_backfill, coverage_percent"
    ),
}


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
        period, hour = Duration.minutes(5), Duration.hours(1)
        graphs = {
            "Throughput": [metric(m, period) for m in (Metric.TAGGED, Metric.RETRIES)],
            "Seconds from event to tag": [
                metric(Metric.SECONDS_TO_TAG, period, statistic) for statistic in ("p50", "p95")
            ],
            "Coverage of required keys (%)": [metric(Metric.COVERAGE, hour, "Average")],
            "Conflicts and missing required keys": [
                metric(m, hour) for m in (Metric.CONFLICTS, Metric.MISSING_REQUIRED)
            ],
            "Trouble": [
                metric(m, period)
                for m in (
                    Metric.FAILURES,
                    Metric.GAVE_UP,
                    Metric.UNREADABLE,
                    Metric.FIGHTS,
                    Metric.LEFT_UNDONE,
                )
            ],
        }
        # Dashboards are global, so the name holds the Region.
        dashboard = cloudwatch.Dashboard(
            self, "Graphs", dashboard_name=f"{stack_name}-{Aws.REGION}"
        )
        dashboard.add_widgets(
            cloudwatch.AlarmStatusWidget(title="Alarms", alarms=alarms, width=8, height=6),
            *(
                cloudwatch.GraphWidget(title=name, left=lines, width=8)
                for name, lines in graphs.items()
            ),
        )
        for title, query in _QUERIES.items():
            logs.CfnQueryDefinition(
                self,
                title,
                name=f"{stack_name}/{title}",
                query_string=f"{query} | sort @timestamp desc",
                log_group_names=[log_group.log_group_name],
            )
