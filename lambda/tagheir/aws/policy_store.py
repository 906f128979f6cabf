"""The policy in its SSM parameter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tagheir.aws import calls
from tagheir.aws.errors import AwsError, Fault
from tagheir.aws.gateway import Aws
from tagheir.policy import Policy, PolicyError, parse_policy

if TYPE_CHECKING:
    from types_boto3_ssm.type_defs import (
        GetParameterResultTypeDef,
        ParameterHistoryTypeDef,
        ParameterTypeDef,
    )


@dataclass(frozen=True)
class Stored:
    """The policy that serves, if any, and what is wrong with the parameter, if anything."""

    policy: Policy | None = None
    version: int | None = None
    text: str = ""
    error: PolicyError | None = None
    exists: bool = True


def read_parameter(aws: Aws, name: str) -> ParameterTypeDef | None:
    try:
        reply: GetParameterResultTypeDef = aws.call(
            calls.GET_PARAMETER, Name=name, WithDecryption=True
        )
        return reply["Parameter"]
    except AwsError as error:
        if error.fault is Fault.NOT_FOUND:
            return None
        raise


def read_history(aws: Aws, name: str) -> list[ParameterHistoryTypeDef]:
    """Newest first."""
    versions: Iterator[ParameterHistoryTypeDef] = aws.items(
        calls.GET_PARAMETER_HISTORY, "Parameters", Name=name, WithDecryption=True, MaxResults=50
    )
    return sorted(versions, key=lambda entry: entry["Version"], reverse=True)


def load_policy(aws: Aws, name: str) -> Stored:
    """Read for every batch, so `mode: off` takes hold at once and a sweep sees the new policy."""
    current = read_parameter(aws, name)
    if current is None:
        cause = f"the SSM parameter {name} does not exist. Create it: tagheir policy push FILE."
        return Stored(error=PolicyError(cause), exists=False)
    try:
        return _parsed(current)
    except PolicyError as error:
        for earlier in read_history(aws, name):
            try:
                return _parsed(earlier, error)
            except PolicyError:
                continue
        return Stored(error=error)


def parse_published(text: str) -> Policy:
    """In SSM there is nothing beside the policy, so each table needs its pin or a URL."""
    policy = parse_policy(text)
    for name, spec in policy.tables.items():
        if not (spec.is_url or spec.pin):
            cause = f"{spec.file} has not been published. Use `tagheir policy push FILE`."
            raise PolicyError(cause, field=f"tables.{name}")
    return policy


def _parsed(
    entry: ParameterTypeDef | ParameterHistoryTypeDef, error: PolicyError | None = None
) -> Stored:
    return Stored(parse_published(entry["Value"]), entry["Version"], entry["Value"], error)
