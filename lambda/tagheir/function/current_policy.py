"""The policy that a batch works under: from SSM or the organization's bucket, with its tables."""

from contextlib import suppress
from dataclasses import replace

from tagheir.aws.errors import AwsError
from tagheir.aws.policy_store import Stored, load_policy
from tagheir.aws.state_table import Unavailable
from tagheir.function.container import Container
from tagheir.function.telemetry import Metric, Telemetry
from tagheir.model import Gap
from tagheir.model.owner_types import ACCOUNT
from tagheir.policy import Mode, Policy

_SEEN = "policy"


def read_stored(container: Container, telemetry: Telemetry) -> Stored:
    published = container.published
    stored = (
        published.policy()
        if published
        else load_policy(container.aws, container.settings.parameter)
    )
    if stored.error:
        telemetry.count(Metric.INVALID_POLICY)
        meanwhile = "nothing is written, and messages stay on the queue"
        if stored.policy:
            meanwhile = f"version {stored.version}, the last valid one, serves meanwhile"
        telemetry.log(
            "error", "invalid-policy", f"Invalid policy; {meanwhile}", error=str(stored.error)
        )
    return stored


def as_deployed(container: Container, telemetry: Telemetry, policy: Policy) -> Policy:
    """The policy, held to what the stack's options allow."""
    settings = container.settings
    if refused := settings.not_granted(policy.resources):
        message = (
            f"The policy lists {', '.join(refused)}, which the stack's `resources` option leaves "
            "out, so those are not tagged. Add them there and deploy, or take them out of the "
            "policy"
        )
        telemetry.log("warning", "not-granted", message, kinds=refused)
        policy = replace(policy, resources=tuple(k for k in policy.resources if k not in refused))
    return replace(policy, mode=Mode.DRY_RUN) if settings.read_only else policy


def with_tables(container: Container, telemetry: Telemetry, policy: Policy) -> Policy:
    policy = container.tables.fill(policy)
    for table in policy.rows.values():
        if isinstance(table, Gap) and not table.retryable:
            telemetry.count(Metric.INVALID_POLICY)
            message = "A table cannot be used; values that come from it stay as they are"
            telemetry.log("error", "invalid-policy", message, error=table.reason)
    return policy


def digest_of(container: Container, stored: Stored, policy: Policy) -> str:
    """What changes with no event of its own counts as part of the policy, and so starts a sweep.

    That is a table that is named by its URL, and in a member the account's tags and units.
    """
    etags = [container.tables.etags.get(s.file, "") for s in policy.tables.values() if s.is_url]
    if container.published and ACCOUNT in policy.owners_to_read:
        # Whoever needs the account's tags will report that they cannot be read.
        with suppress(AwsError):
            container.published.account_owners()
        etags.append(container.published.account_etag)
    return stored.digest + "".join(etag.strip('"')[:8] for etag in etags)


def has_changed_in_member(container: Container, stored: Stored, digest: str) -> bool:
    """No event tells a member of a new policy. The first batch to meet it says so, once."""
    # With the version, a policy that was switched off and on again is a new one.
    digest = f"{digest} {stored.version}"
    if container.published is None or digest == container.last_policy:
        return False
    known_here, container.last_policy = container.last_policy, digest
    try:
        seen = {"digest": digest}
        return container.state.update(_SEEN, lambda old: None if old == seen else seen) != seen
    except Unavailable:
        return known_here is not None
