"""What `undo` would write in one account and Region: by the markers, or by a record of writes."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from tagheir.aws import inventory
from tagheir.aws.errors import AwsError
from tagheir.aws.linking import linked
from tagheir.aws.policy_store import read_history
from tagheir.model import Lineage, Origin, Ref, Resource, kinds
from tagheir.model.selection import Denied
from tagheir.planner import Plan, Remark
from tagheir.planner.inheritance import is_withheld_copy
from tagheir.planner.launch import launch_of
from tagheir.policy import Policy, PolicyError, parse_policy
from tagheir.tags import marker
from tagheir_cli.accounts.live import LiveAccount
from tagheir_cli.accounts.narrowing import refs_of
from tagheir_cli.accounts.planning import lineages_in, plans_in, unreadable
from tagheir_cli.basics.errors import is_about_credentials
from tagheir_cli.basics.finding import Finding, warned
from tagheir_cli.basics.flags import EVERYTHING, Narrowing, UndoFlags
from tagheir_cli.basics.terminal import counted
from tagheir_cli.writing.journal import Entry, Journal
from tagheir_cli.writing.taking_back import (
    Chooser,
    OwnersValues,
    is_replaced_copy,
    removal_plan,
    restoring_plan,
)


class Undoing(NamedTuple):
    plans: list[Plan]
    warnings: list[Finding]
    # Plans a resource again, just before its write.
    planning: Callable[[Lineage], Plan]
    # Something that may need undoing could not be read.
    is_partial: bool = False


def by_journal(
    account: LiveAccount, journal: Journal, only: Narrowing, keys: Collection[str]
) -> Undoing:
    found = inventory.by_ref(account.aws, journal.entries)
    entries, renamed = _under_present_names(account, journal, found)
    denied = Denied()
    if only == EVERYTHING:
        lineages = linked(account.aws, [*found, *renamed], kinds.KINDS, ())
    else:
        wanted = only.kind or kinds.in_order(ref.kind for ref in entries)
        lineages = list(
            lineages_in(account, only, wanted, listed=account.kinds_in_use, denied=denied)
        )

    def planning(lineage: Lineage) -> Plan:
        return restoring_plan(lineage, entries[lineage.resource.ref], keys)

    plans = [planning(lineage) for lineage in lineages if lineage.resource.ref in entries]
    shown = {resource.ref for resource in (*found, *renamed) if not resource.ended}
    warnings = unreadable((), denied)
    if gone := len(entries.keys() - shown):
        detail = f"AWS no longer shows {counted(gone, 'resource')} that had been written to."
        warnings.append(warned("journal", detail))
    if edited := sum(len(plan.notes) for plan in plans):
        warnings.append(warned("journal", f"{counted(edited, 'tag')} edited since will be left."))
    creators = sum(
        marker.written_by_us(plan.resource.tags).get(key) is Origin.CREATOR
        for plan in plans
        for key in plan.delete
    )
    if creators:
        detail = f"this removes {counted(creators, 'tag')} naming a creator, whom no sweep knows."
        warnings.append(warned("creator", detail, "`tagheir apply --creators` brings those back."))
    return Undoing(plans, warnings, planning, bool(denied))


def _under_present_names(
    account: LiveAccount, journal: Journal, found: Sequence[Resource]
) -> tuple[dict[Ref, list[Entry]], list[Resource]]:
    """A database can be renamed, and is then found by its lasting id. Returns those too."""
    present = {resource.lasting_id: resource for resource in found if resource.lasting_id}
    to_search = {
        ref.kind
        for ref, some in journal.entries.items()
        for entry in some
        # A lasting id that starts with the name belongs to a kind that cannot be renamed.
        if entry.lasting_id and not entry.lasting_id.startswith(ref.id)
        if entry.lasting_id not in present
    }
    listed = lineages_in(account, EVERYTHING, to_search) if to_search else ()
    present = {each.resource.lasting_name: each.resource for each in listed} | present
    matched, others = defaultdict[Ref, list[Entry]](list), defaultdict[Ref, list[Entry]](list)
    for ref, some in journal.entries.items():
        for entry in some:
            if resource := present.get(entry.lasting_id or ""):
                matched[resource.ref].append(entry)
            else:
                (others if entry.lasting_id else matched)[ref].append(entry)
    unread = matched.keys() - journal.entries.keys()
    return {**others, **matched}, [each for each in present.values() if each.ref in unread]


def by_markers(account: LiveAccount, only: Narrowing, what: UndoFlags) -> Undoing:
    denied = Denied()
    chooser = _chooser(account, only, what, denied)
    lineages, unread = _of_every_kind(account, only, denied)
    values = _owners_values(account, lineages)
    planning = partial(removal_plan, chosen=chooser, owners_values=values)
    plans = list(map(planning, lineages))
    warnings = [_about_unread(unread)] if unread else []
    warnings += unreadable((), denied)
    # Among many accounts, most may lack any one key.
    warnings += _unmatched(() if account.choices.common.spread else what.keys, plans)
    warnings += _unrestorable(account, plans)
    policies = filter(
        None, (account.choices.policy, account.stored.policy) if unread or denied else ()
    )
    needed = {*only.kind, *(kind for policy in policies for kind in policy.resources)}
    return Undoing(plans, warnings, planning, not needed.isdisjoint([*unread, *denied]))


def _about_unread(unread: Mapping[str, AwsError]) -> Finding:
    causes = ", ".join(f"{kind} ({error.code} on {error.action})" for kind, error in unread.items())
    return warned("denied", f"these kinds cannot be read, so any tags on them stay: {causes}")


def _of_every_kind(
    account: LiveAccount, only: Narrowing, denied: Denied
) -> tuple[list[Lineage], dict[str, AwsError]]:
    """Whatever the policy says now: it may have said more before, or `apply --policy` may have."""
    wanted = only.kind or kinds.in_order()

    def read(some: Collection[str]) -> list[Lineage] | AwsError:
        try:
            return list(lineages_in(account, only, some, listed=wanted, denied=denied))
        except AwsError as error:
            if is_about_credentials(error):
                raise
            return error

    groups: list[Collection[str]] = [*kinds.by_service(wanted).values()]
    lineages, unread = list[Lineage](), dict[str, AwsError]()
    while groups:
        if not isinstance(found := read(some := groups.pop(0)), AwsError):
            lineages += found
        elif len(some) > 1:
            groups += ([kind] for kind in some)
        else:
            unread |= dict.fromkeys(some, found)
    named = {ref.kind for ref in refs_of(only, account.aws)}
    for kind, error in unread.items():
        if kind in named or len(unread) == len(wanted):
            raise error
    return lineages, unread


def _owners_values(account: LiveAccount, lineages: Sequence[Lineage]) -> OwnersValues:
    def replaced(resource: Resource) -> list[str]:
        return [key for key in marker.endings(resource.tags) if is_replaced_copy(resource, key)]

    policy, concerned = Policy(), [each for each in lineages if replaced(each.resource)]
    return {
        (lineage.resource.id, key): launch_of([*lineage.upwards()], policy)
        .tags_for(kinds.INSTANCE)
        .get(key)
        for lineage in account.source.with_owners(concerned, policy.owners_to_read)
        for key in replaced(lineage.resource)
    }


def _chooser(
    account: LiveAccount, only: Narrowing, what: UndoFlags, denied: Denied
) -> Chooser | None:
    if not (what.keys or what.withheld or what.leftovers):
        return None
    if what.withheld or what.leftovers:
        account.check_policy_is_known()
    policy = account.policy if what.withheld else None
    leftovers = {
        (plan.resource.id, key, plan.resource.tags[key])
        for plan in (plans_in(account, only, denied=denied) if what.leftovers else ())
        for key in plan.keys_with(Remark.LEFTOVER)
    }

    def is_chosen(resource: Resource, key: str, origin: Origin) -> bool:
        value = resource.tags[key]
        if policy and not is_withheld_copy(policy, resource.kind, key, value, origin):
            return False
        if what.leftovers and (resource.id, key, value) not in leftovers:
            return False
        return not what.keys or key in what.keys

    return is_chosen


def _unmatched(keys: Collection[str], plans: list[Plan]) -> Iterator[Finding]:
    for key in sorted(set(keys) - {change.key for plan in plans for change in plan.changes}):
        yield warned(
            "no-such-key",
            f"tagheir wrote no tag {key!r} here. Check its case; give one key at a time.",
        )


def _unrestorable(account: LiveAccount, plans: list[Plan]) -> Iterator[Finding]:
    if not (removed := {change.key for plan in plans for change in plan.changes}):
        return
    enforced = set(account.choices.policy.enforce if account.choices.policy else ())
    enforced.update(account.stored.policy.enforce if account.stored.policy else ())
    has_history = account.stored.exists and not account.installation.follows_organization
    # A key counts if it was ever enforced, not only if it is now.
    for entry in read_history(account.aws, account.installation.parameter) if has_history else ():
        with contextlib.suppress(PolicyError):
            enforced.update(parse_policy(entry["Value"]).enforce)
    if lost := sorted(enforced & removed):
        yield warned(
            "enforced",
            f"{', '.join(lost)} has been enforced, so tagheir's value may have replaced another, "
            "which this cannot restore. Use `undo --since TIME` for what the function replaced, "
            "and `undo --journal FILE` for what `apply` did.",
        )
