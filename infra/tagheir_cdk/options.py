"""Checks of the construct's options, so that a bad one fails at synth and not in a rollback."""

import re
from collections.abc import Sequence

from aws_cdk import Duration, Token

from tagheir.aws.owners.cluster import EKS_NAME
from tagheir.model.kinds import KINDS, in_order
from tagheir.policy.errors import suggest
from tagheir.policy.tables import S3_URL

# Not a list of Regions, which would refuse the next one that AWS opens.
REGION = r"[a-z]{2,4}(-[a-z]+)?-(central|east|west|(north|south)(east|west)?)-[0-9]+"
_EMAIL = re.compile(r"[^@\s,]+@[^@\s,]+\.[^@\s,]+")
_PARAMETER_NAME = re.compile(r"(?!/?(?i:aws|ssm))((/[\w.-]+){1,15}|[\w.-]+)", re.ASCII)


def check_options(
    *,
    parameter_name: str,
    clusters: Sequence[str],
    sweep_rate: Duration,
    concurrency: int,
    alarm_email: str | None,
    table_urls: Sequence[str],
    resources: Sequence[str] | None,
) -> None:
    if resources is not None and (isinstance(resources, str) or not resources):
        raise ValueError("resources: list some kinds, as in ['volume']. For none, use read_only.")
    for kind in resources or ():
        if kind not in KINDS:
            raise ValueError(f"resources: {kind!r} is not a kind. {suggest(kind, in_order())}")
    if isinstance(table_urls, str) or not all(map(S3_URL.fullmatch, table_urls)):
        raise ValueError(f"table_urls: {table_urls!r} is not a list of s3://bucket/key.")
    if not _PARAMETER_NAME.fullmatch(parameter_name):
        raise ValueError(
            f"parameter_name: {parameter_name!r} is not a name that SSM takes. Use one like "
            "/tagheir/policy, which does not start with aws or ssm."
        )
    if isinstance(clusters, str):
        raise ValueError(f"clusters: expected a list of names, such as [{clusters!r}].")
    for name in clusters:
        if not Token.is_unresolved(name) and not EKS_NAME.fullmatch(name):
            raise ValueError(
                f"clusters: {name!r} is not an EKS cluster's name. Give names, not ARNs; "
                "a kOps cluster needs no entry."
            )
    seconds = sweep_rate.to_seconds(integral=False)
    if not 300 <= seconds <= 24 * 3600 or seconds % 60:
        raise ValueError("sweep_rate: use whole minutes, from 5 minutes to a day.")
    if (
        isinstance(concurrency, bool)
        or not isinstance(concurrency, int)
        or not 2 <= concurrency <= 20
    ):
        raise ValueError(f"concurrency: {concurrency!r} is not a whole number from 2 to 20.")
    if alarm_email and not Token.is_unresolved(alarm_email) and not _EMAIL.fullmatch(alarm_email):
        raise ValueError(f"alarm_email: {alarm_email!r} is not one e-mail address.")
