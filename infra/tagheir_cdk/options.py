"""The blueprint's checks of options, for values that may be the CDK's tokens."""

from collections.abc import Sequence

from aws_cdk import Duration, Token

from tagheir_blueprint import options


def check_options(
    *,
    parameter_name: str,
    clusters: Sequence[str],
    sweep_rate: Duration,
    concurrency: int,
    alarm_email: str | None,
    table_urls: Sequence[str],
    resources: Sequence[str] | None,
    writable_keys: Sequence[str] | None,
) -> None:
    if not isinstance(clusters, str):
        clusters = [name for name in clusters if not Token.is_unresolved(name)]
    options.check_grants(resources, writable_keys)
    options.check_options(
        parameter_name=parameter_name,
        clusters=clusters,
        sweep_seconds=sweep_rate.to_seconds(integral=False),
        concurrency=concurrency,
        alarm_email=None if alarm_email and Token.is_unresolved(alarm_email) else alarm_email,
        table_urls=table_urls,
    )
