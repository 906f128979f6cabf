"""What the stack's two functions have in common."""

from aws_cdk import RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from tagheir_cdk.bundling import PYTHON_VERSION

RUNTIME = getattr(lambda_.Runtime, f"PYTHON_{PYTHON_VERSION.replace('.', '_')}")


def role_with_logs(
    scope: Construct, retention: logs.RetentionDays, removal: RemovalPolicy
) -> tuple[iam.Role, logs.LogGroup]:
    """In place of AWS's managed policy, which can write to every log group."""
    log_group = logs.LogGroup(scope, "Logs", retention=retention, removal_policy=removal)
    role = iam.Role(scope, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
    log_group.grant_write(role)
    return role, log_group
