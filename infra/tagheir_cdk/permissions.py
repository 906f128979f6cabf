"""Gives roles the blueprint's statements, and cdk-nag the reason for each wildcard."""

from collections.abc import Mapping
from typing import Any

from aws_cdk import Acknowledgment, Aws, Stack, Validations
from aws_cdk import aws_iam as iam
from constructs import Construct

from tagheir_blueprint.names import Location

HERE = Location(Aws.PARTITION, Aws.REGION, Aws.ACCOUNT_ID)


def boundary_named(scope: Construct, name_or_arn: str) -> iam.IManagedPolicy:
    in_this_account = f"arn:{Aws.PARTITION}:iam::{Aws.ACCOUNT_ID}:policy/{name_or_arn}"
    whole = name_or_arn if name_or_arn.startswith("arn:") else in_this_account
    return iam.ManagedPolicy.from_managed_policy_arn(scope, "Boundary", whole)


def add_statement(role: iam.Role, statement: Mapping[str, Any], why_wildcard: str) -> None:
    role.add_to_policy(iam.PolicyStatement.from_json(statement))
    for resource in statement["Resource"] if why_wildcard else ():
        if "*" in resource:
            acknowledge_wildcard(role, resource, why_wildcard)


def acknowledge_wildcard(role: Construct, resource: str, reason: str) -> None:
    """cdk-nag names a finding by its resource, with each reference written as <NAME>."""
    resolved = Stack.of(role).resolve(resource)
    parts = resolved["Fn::Join"][1] if isinstance(resolved, dict) else [resolved]
    text = "".join(
        part if isinstance(part, str) else f"<{part.get('Ref') or '.'.join(part['Fn::GetAtt'])}>"
        for part in parts
    )
    finding = f"AwsSolutions-IAM5[Resource::{text}]"
    Validations.of(role).acknowledge(Acknowledgment(id=finding, reason=reason))
