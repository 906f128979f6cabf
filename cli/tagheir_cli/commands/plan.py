from dataclasses import asdict
from itertools import chain, islice

import click

from tagheir.model.selection import Denied
from tagheir.policy import Mode, Policy
from tagheir_cli.accounts.account import Account
from tagheir_cli.accounts.creators import CreatorSearch
from tagheir_cli.accounts.planning import plans_in, plans_under, unreadable
from tagheir_cli.basics import terminal
from tagheir_cli.basics.flags import EVERYTHING, Common, Narrowing, PlanFlags, PolicyChoice
from tagheir_cli.checks import cautions
from tagheir_cli.checks.terraform import TerraformState, read_states
from tagheir_cli.commands.opening import open_fleet
from tagheir_cli.diagnosis.without_row import Unlisted, combined, without_row
from tagheir_cli.policies.comparison import changed_settings, difference
from tagheir_cli.policies.files import load
from tagheir_cli.policies.next_launch import NEXT_LAUNCH, losses, next_resources, unmatched_includes
from tagheir_cli.views.all_plans import AllPlans, Proposal
from tagheir_cli.views.markdown import as_markdown
from tagheir_cli.views.without_row import without_row_lines

# More than this would be cut from a comment anyway.
_LINES_IN_MARKDOWN = 10_000


def run(common: Common, choice: PolicyChoice, only: Narrowing, flags: PlanFlags) -> int:
    against, show_all = flags.against, flags.show_all
    if choice.finds_creators and choice.export:
        raise click.UsageError("an export holds no events, so --creators does not go with --from.")
    old, state = load(against).policy if against else None, read_states(choice.terraform_states)
    fleet, as_json = open_fleet(common, choice, only), common.output == "json"
    shown, unlisted = AllPlans(fleet, show_all, not as_json, as_json), list[Unlisted]()
    is_loss = False
    for place, proposal in fleet.each(
        "Planning", lambda account, _: _plan(account, only, old, state, choice.finds_creators)
    ):
        shown.add(place, proposal)
        is_loss |= any(warning.cause == NEXT_LAUNCH for warning in proposal.warnings)
        unlisted = combined([*unlisted, *without_row(proposal.plans)])
    fleet.check_matched(only, shown.counts["resources"])

    missing_rows = without_row_lines(unlisted, show_all)
    if as_json:
        more = {"without_row": list(map(asdict, unlisted))}
        terminal.show_json(shown.as_json() | more | fleet.as_json(shown.is_partial))
    elif common.output == "markdown":
        heading = "What this edit of tagheir's policy changes" if against else "tagheir plan"
        warnings = [*fleet.caveats, *islice(shown.warnings, _LINES_IN_MARKDOWN)]
        details = [*islice(shown.lines, _LINES_IN_MARKDOWN), *shown.notices, *missing_rows]
        terminal.write_document(as_markdown(heading, shown.summary, details, warnings))
    else:
        terminal.show_each(chain(shown.as_text(), missing_rows))
    # Last, so that they have not scrolled away.
    terminal.warn(*shown.warnings)
    fleet.show_failures()
    if shown.is_partial or fleet.failures:
        return 1
    rewrites, most = shown.counts["change"] + shown.counts["remove"], flags.max_rewrites
    if most is not None and rewrites > most:
        terminal.note(f"{rewrites:,} values are changed or removed, which is over {most:,}.")
        return 3
    return 3 if flags.check and (is_loss or shown.counts["resources_to_change"]) else 0


def _plan(
    account: Account,
    only: Narrowing,
    old: Policy | None,
    state: TerraformState,
    finds_creators: bool,
) -> Proposal:
    creators = CreatorSearch(account.aws, account.policy) if finds_creators else None
    denied = Denied()
    if old:
        old = account.with_tables(old)
        pairs = plans_under((old, account.policy), account, only, creators=creators, denied=denied)
        unread = unreadable([plan for pair in pairs for plan in pair], denied)
        shown = [difference(*pair) for pair in pairs]
        plans = [new for (_, new), change in zip(pairs, shown, strict=True) if change.writes]
        settings = list(changed_settings(old, account.policy))
        settings += losses(next_resources(account, old, pairs), account.policy)
        every = [new for _, new in pairs]
    else:
        every = shown = plans = plans_in(account, only, creators=creators, denied=denied)
        unread, settings = unreadable(plans, denied), []
    if (mode := account.policy.mode) is not Mode.APPLY:
        terminal.note(f"The policy's mode is {mode}; this is what `mode: apply` would do.")
    warnings = [*unread, *settings, *cautions.about_plans(account, plans), *state.drift(plans)]
    # A key can well be missing from a few resources' owners, or from one of many accounts.
    if only == EVERYTHING and not account.choices.common.spread:
        warnings += unmatched_includes(account.policy, every)
    warnings += creators.findings if creators else []
    return Proposal(shown, warnings, bool(unread), cautions.left_for_backfill(account, plans))
