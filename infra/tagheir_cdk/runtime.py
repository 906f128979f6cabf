"""What the stacks' functions have in common."""

from pathlib import Path
from typing import cast

from aws_cdk import Annotations, Aws, CfnCondition, Fn, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from aws_cdk import aws_s3 as s3
from constructs import Construct

from tagheir_blueprint import asset
from tagheir_blueprint.function import PYTHON_VERSION, WITHOUT_LOOP_DETECTION

RUNTIME = getattr(lambda_.Runtime, f"PYTHON_{PYTHON_VERSION.replace('.', '_')}")


def function_code(scope: Construct) -> lambda_.Code:
    directory = asset.asset_directory()
    if not Path(directory, "tagheir", "__pycache__").exists():
        Annotations.of(scope).add_info(
            "The function has no bytecode, so its cold starts take nearly twice as long. "
            f"To include it, have python{PYTHON_VERSION} on the path when you deploy."
        )
    return lambda_.Code.from_asset(directory)


def code_in_bucket(scope: Construct, bucket_name: str, key: str) -> lambda_.Code:
    """The key must hold a hash of the code, so that it changes whenever the code does."""
    Annotations.of(scope).acknowledge_warning(
        "@aws-cdk/aws-lambda:codeFromBucketObjectVersionNotSpecified"
    )
    return lambda_.Code.from_bucket_v2(s3.Bucket.from_bucket_name(scope, "Code", bucket_name), key)


def allow_loops(function: lambda_.Function) -> None:
    """Retries and sweeps pass through the function's own queue, each with its own bound."""
    regions = (Fn.condition_equals(Aws.REGION, region) for region in WITHOUT_LOOP_DETECTION)
    lacks_it = CfnCondition(function, "LacksLoopDetection", expression=Fn.condition_or(*regions))
    setting = Fn.condition_if(lacks_it.logical_id, Aws.NO_VALUE, "Allow")
    cast(lambda_.CfnFunction, function.node.default_child).recursive_loop = setting.to_string()


def role_and_log(
    scope: Construct, retention: logs.RetentionDays, removal: RemovalPolicy
) -> tuple[iam.Role, logs.LogGroup]:
    """The role has no rights yet. AWS's managed policy would let it write to every log group."""
    log_group = logs.LogGroup(scope, "Logs", retention=retention, removal_policy=removal)
    role = iam.Role(scope, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
    return role, log_group
