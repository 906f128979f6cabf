"""Finds the deployed function, whatever stack holds it, and reads its log."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws
from tagheir.publisher.settings import PublisherSettings, publisher_settings_from
from tagheir.settings import HANDLER, PUBLISHER_HANDLER, Settings, settings_from
from tagheir_cli.errors import Failure

if TYPE_CHECKING:
    from types_boto3_lambda.type_defs import FunctionConfigurationTypeDef
    from types_boto3_logs.type_defs import FilteredLogEventTypeDef


@dataclass(frozen=True)
class Deployment:
    """The deployed function."""

    function: str
    role_arn: str
    log_group: str
    settings: Settings


@dataclass(frozen=True)
class LogLine:
    id: str
    time: float
    fields: dict[str, Any]


def list_functions(aws: Aws, name: str | None) -> list[FunctionConfigurationTypeDef]:
    """tagheir's own."""
    return [f for f in _functions(aws, name) if f.get("Handler") in (HANDLER, PUBLISHER_HANDLER)]


def find_publisher(functions: Iterable[FunctionConfigurationTypeDef]) -> PublisherSettings | None:
    """Only an organization's administrator account has one, in its first Region."""
    publishers = (f for f in functions if f.get("Handler") == PUBLISHER_HANDLER)
    return next((publisher_settings_from(f["Environment"]["Variables"]) for f in publishers), None)


def find_deployment(functions: Iterable[FunctionConfigurationTypeDef]) -> Deployment | None:
    found = [f for f in functions if f.get("Handler") == HANDLER]
    if len(found) > 1:
        names = ", ".join(function["FunctionName"] for function in found)
        raise Failure(
            f"tagheir is deployed more than once here ({names}). Remove one, or pass --function."
        )
    if not found:
        return None
    (function,) = found
    default_group = f"/aws/lambda/{function['FunctionName']}"
    return Deployment(
        function["FunctionName"],
        function["Role"],
        function.get("LoggingConfig", {}).get("LogGroup") or default_group,
        settings_from(function.get("Environment", {}).get("Variables", {})),
    )


def _functions(aws: Aws, name: str | None) -> Iterator[FunctionConfigurationTypeDef]:
    if name:
        yield aws.call(Call("lambda", "GetFunctionConfiguration"), FunctionName=name)
    else:
        yield from aws.items(Call("lambda", "ListFunctions"), "Functions", ("NextMarker", "Marker"))


def read_log(aws: Aws, group: str, since: float, pattern: str = "") -> Iterator[LogLine]:
    """Oldest first. Lambda's own lines come as a message alone; metrics are left out."""
    events: Iterator[FilteredLogEventTypeDef] = aws.items(
        Call("logs", "FilterLogEvents"),
        "events",
        ("nextToken", "nextToken"),
        logGroupName=group,
        startTime=int(max(0, since) * 1000),
        **({"filterPattern": pattern} if pattern else {}),
    )
    for event in events:
        try:
            fields = json.loads(event["message"])
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            fields = {"message": event["message"].strip()}
        if "_aws" not in fields:
            identity = str(event.get("eventId") or (event["timestamp"], event["message"]))
            yield LogLine(identity, event["timestamp"] / 1000, fields)
