"""Reads the resources that the user picked in one account, and plans them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from tagheir.model import Absence, Lineage
from tagheir.model.selection import Denied, NotFound, NotOurs, Selection
from tagheir.planner import Decision, Limits, Plan, Planner
from tagheir.policy import Policy
from tagheir_cli.accounts.account import Account
from tagheir_cli.accounts.creators import CreatorSearch
from tagheir_cli.accounts.narrowing import refs_of, scopes_of
from tagheir_cli.basics import terminal
from tagheir_cli.basics.errors import Failure
from tagheir_cli.basics.finding import Finding, warned
from tagheir_cli.basics.flags import Narrowing


def plans_in(
    account: Account,
    only: Narrowing,
    to_explain: bool = False,
    creators: CreatorSearch | None = None,
    denied: Denied | None = None,
) -> list[Plan]:
    """With `to_explain`, the plans are detailed, and an id does not cover its heirs."""
    planned = plans_under([account.policy], account, only, to_explain, creators, denied)
    return [plan for (plan,) in planned]


def plans_under(
    policies: Sequence[Policy],
    account: Account,
    only: Narrowing,
    to_explain: bool = False,
    creators: CreatorSearch | None = None,
    denied: Denied | None = None,
) -> list[tuple[Plan, ...]]:
    """Each resource's plan under each policy, from one reading of the account."""
    account.check_serves(policies)
    planners = [
        Planner(policy, account.selectors(policy.resources), to_explain) for policy in policies
    ]
    named = [ref.kind for ref in refs_of(only, account.aws)]
    wanted = only.kind or (*(kind for policy in policies for kind in policy.resources), *named)
    owner_types = dict.fromkeys(name for policy in policies for name in policy.owners_to_read)
    listed = {kind for policy in policies for kind in policy.resources}
    lineages: Iterable[Lineage]
    lineages = lineages_in(
        account, only, wanted, owner_types, listed, with_heirs=not to_explain, denied=denied
    )
    creations = creators.find(lineages := list(lineages)) if creators else {}
    # Thousands of plans hold the same decisions, and can share one copy of each.
    shared: dict[Decision, Decision] = {}

    def compact(plan: Plan) -> Plan:
        return replace(plan, decisions=tuple(shared.setdefault(d, d) for d in plan.decisions))

    limits = Limits(writable_keys=account.writable_keys)
    return [
        tuple(compact(p.plan(line, limits, creations.get(line.resource.id))) for p in planners)
        for line in lineages
    ]


def lineages_in(
    account: Account,
    only: Narrowing,
    kinds: Collection[str],
    owner_types: Collection[str] = (),
    listed: Collection[str] = (),
    with_heirs: bool = True,
    denied: Denied | None = None,
) -> Iterator[Lineage]:
    refs = refs_of(only, account.aws)
    selection = Selection(kinds, owner_types, refs, with_heirs, scopes_of(only), listed)
    try:
        with terminal.progress("Reading resources") as advance:
            for page in account.source.lineages(selection, denied):
                advance(len(page))
                yield from page
    except NotFound as missing:
        raise Failure(account.explain_missing(str(missing))) from missing
    except NotOurs as foreign:
        raise Failure(f"{foreign}. Run tagheir there, with that account's --profile.") from foreign


def unreadable(plans: Sequence[Plan], denied: Denied) -> list[Finding]:
    """Each read that failed, and so left the plans partial."""
    reasons = {gap.reason for p in plans for gap in p.waits if gap.absence is Absence.UNREADABLE}
    for kind, errors in denied.items():
        names, first_error = ", ".join(errors), next(iter(errors.values()))
        reasons.add(f"every {kind} in {names} is left out, because {first_error}")
    return [warned("unreadable", reason) for reason in sorted(reasons)]
