"""What a careful engineer would want to hear about a set of plans before they are written."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from botocore.exceptions import BotoCoreError
from botocore.parsers import ResponseParserError

from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir.aws.live_source import LiveSource
from tagheir.model import Lineage, Tags
from tagheir.model.kinds import KINDS
from tagheir.planner import Action, Limits, Plan, Planner
from tagheir.planner.backfill import waits_for_backfill
from tagheir.planner.inheritance import REMOVE_COPIES
from tagheir.planner.safety import NOT_WRITABLE
from tagheir.policy import Mode, Policy
from tagheir_cli.accounts.account import Account
from tagheir_cli.accounts.live import LiveAccount
from tagheir_cli.basics import terminal
from tagheir_cli.basics.terminal import counted, examples_of, quoted
from tagheir_cli.checks.selectors import read_selectors
from tagheir_cli.checks.selectors.moves import exclude_line, moves
from tagheir_cli.checks.tag_policy import effective_standards, refusals

_EXAMPLES = 4
_KEYS_NAMED = 12
_UNREADABLE = (AwsError, BotoCoreError, ResponseParserError, ValueError)


def about_plans(account: Account, plans: Sequence[Plan]) -> list[str]:
    return [
        *_flattened(plans),
        *_stray_copies(plans),
        *_not_writable(plans),
        *_schedules(plans, account.policy),
        *about_selectors(account, plans, account.policy),
        *_about_tag_policy(account, plans),
    ]


def make_every_read(aws: Aws) -> None:
    """Makes the calls that these cautions rest on, for an export to record."""
    read_selectors(aws)
    with suppress(*_UNREADABLE):
        effective_standards(aws)


def _about_tag_policy(account: Account, plans: Sequence[Plan]) -> list[str]:
    if not any(plan.changes for plan in plans):
        return []
    try:
        return list(refusals(effective_standards(account.aws) or (), plans))
    except _UNREADABLE as error:
        cause = error.code if isinstance(error, AwsError) else type(error).__name__
        terminal.note(
            f"Could not read the organization's tag policy ({cause}); it was not checked."
        )
        return []


def about_selectors(account: Account, plans: Sequence[Plan], policy: Policy) -> list[str]:
    if not any(plan.changes for plan in plans):
        return []
    selectors, note = read_selectors(account.aws)
    if note:
        terminal.note(note)
    return list(moves(selectors, plans, policy))


def left_for_backfill(account: Account, plans: Sequence[Plan]) -> set[str]:
    """The ids of the resources whose plans the function would not carry out."""
    return {
        plan.resource.id
        for plan in plans
        if plan.writes
        and waits_for_backfill(account.policy, plan.lineage, lambda: account.deployed_at)
    }


def reverted_by_function(account: LiveAccount, plans: Sequence[Plan]) -> int:
    """Counts the resources on which the function would change a key again after these plans."""
    plans = [plan for plan in plans if plan.changes]
    if not plans or (deployed := account.stored.policy) is None or deployed.mode is not Mode.APPLY:
        return 0
    deployed = account.with_tables(deployed)
    after = {plan.resource.id: plan.tags_after for plan in plans}
    written = [_with_tags(plan.lineage, after) for plan in plans]
    source = LiveSource(account.aws, account.clusters)
    planner, limits = Planner(deployed), Limits(writable_keys=account.writable_keys)
    again = (planner.plan(x, limits) for x in source.with_owners(written, deployed.owners_to_read))
    return sum(
        not {c.key for c in plan.changes}.isdisjoint(c.key for c in redone.changes)
        for plan, redone in zip(plans, again, strict=True)
    )


def _with_tags(lineage: Lineage, tags: Mapping[str, Tags]) -> Lineage:
    resource, parent = lineage.resource, lineage.parent
    return replace(
        lineage,
        resource=replace(resource, tags=tags.get(resource.id, resource.tags)),
        parent=_with_tags(parent, tags) if isinstance(parent, Lineage) else parent,
    )


def _flattened(plans: Sequence[Plan]) -> Iterator[str]:
    """Where `enforce` replaces several people's values with one, information is lost."""
    replaced: dict[tuple[str, str | None], Counter[str | None]] = defaultdict(Counter)
    for change in (change for plan in plans for change in plan.changes):
        if change.action is Action.CHANGE and change.old_origin is None:
            replaced[change.key, change.new][change.old] += 1
    for (key, new), olds in replaced.items():
        if len(olds) > 1:
            examples = examples_of([quoted(old) for old, _ in olds.most_common()], _EXAMPLES)
            yield (
                f"`enforce` replaces {len(olds):,} different values of {key} ({examples}) "
                f"with {quoted(new)}, on "
                f"{counted(olds.total(), 'resource')}. If they are meant, do not enforce {key}."
            )


def _not_writable(plans: Sequence[Plan]) -> Iterator[str]:
    left = Counter(d.key for plan in plans for d in plan.decisions if d.reason == NOT_WRITABLE)
    if left:
        keys = [f"{key} on {counted(count, 'resource')}" for key, count in left.most_common()]
        yield f"the deployment's `writable_keys` leaves out {examples_of(keys, _KEYS_NAMED)}."


def _schedules(plans: Sequence[Plan], policy: Policy) -> Iterator[str]:
    """Instance Scheduler has no API to ask, so this goes by its default key."""
    count = sum(
        change.key == "Schedule" and change.origin is not None and change.origin.inherited
        for plan in plans
        if KINDS[plan.resource.kind].service == "rds"
        for change in plan.changes
    )
    if count:
        yield (
            f"{counted(count, 'database')} would inherit Schedule, by which Instance Scheduler "
            f"stops and starts them. To prevent it, put {exclude_line(policy, ['Schedule'])}."
        )


def _stray_copies(plans: Sequence[Plan]) -> Iterator[str]:
    strays = [keys for plan in plans if (keys := [d.key for d in plan.decisions if d.is_stray])]
    if strays:
        keys = sorted({key for some in strays for key in some})
        yield (
            f"tagheir once copied tags that make other tools act ({', '.join(keys)}) to "
            f"{counted(len(strays), 'resource')}. Remove them with `{REMOVE_COPIES}`."
        )
