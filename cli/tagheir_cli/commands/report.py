from collections import Counter
from collections.abc import Iterator, Sequence

import click

from tagheir.planner import Action, Plan
from tagheir.policy import Policy
from tagheir.policy.keys import Lack
from tagheir_cli.accounts.account import Account
from tagheir_cli.accounts.planning import plans_in, unreadable
from tagheir_cli.basics import terminal
from tagheir_cli.basics.flags import Common, Narrowing, PolicyChoice
from tagheir_cli.commands.opening import open_fleet
from tagheir_cli.report.coverage import Coverage
from tagheir_cli.report.rows import Measured, measure
from tagheir_cli.report.spellings import near_duplicates
from tagheir_cli.views import report as formats


def run(
    common: Common,
    choice: PolicyChoice,
    only: Narrowing,
    keys: Sequence[str],
    by: str | None,
    fail_under: float | None,
) -> int:
    def measured_in(account: Account) -> tuple[Measured, Policy, list[str]]:
        plans, policy = plans_in(account, only), account.policy
        its_keys = list(dict.fromkeys(keys or policy.required))
        if not its_keys and fail_under is not None:
            raise click.UsageError("--fail-under needs keys. Set `required`, or pass --key.")
        if not its_keys:
            terminal.note(
                "The policy has no `required` keys, so this measures those most often on offer. "
                "Set `required`, or pass --key."
            )
        measured = measure(plans, policy, its_keys or _most_offered(plans), by)
        return measured, policy, unreadable(plans)

    fleet, policy, problems, sets_of_keys = open_fleet(common, choice, only), Policy(), [], set()
    coverage = Coverage(by, fleet.is_of_many)
    for place, result in fleet.each("Measuring", lambda account, _: measured_in(account)):
        measured, policy, unread = result
        coverage.add(place, measured)
        problems += [fleet.prefix(place) + cause for cause in unread]
        sets_of_keys |= {frozenset(measured.keys)} if measured.rows else set()
    fleet.check_matched(only, coverage.total.resources)
    problems += fleet.problems
    coverage.spellings = near_duplicates(coverage.tags_seen, policy)
    if len(sets_of_keys) > 1:
        terminal.warn("accounts were measured by different keys. To compare them, pass --key.")
    terminal.warn(*_about_absent_keys(coverage), *problems)

    match common.output:
        case "json":
            more = fleet.as_json(bool(problems))
            terminal.show_json({**formats.as_json(coverage), "warnings": problems, **more})
        case "csv":
            terminal.write_lines(formats.as_csv(coverage))
        case "html":
            terminal.write_document(formats.as_html(coverage, problems))
        case _:
            terminal.show(*formats.as_text(coverage), *fleet.caveats)
    if problems:
        return 1
    total = coverage.total
    if fail_under is not None and 100 * total.covered_now < fail_under * total.resources:
        terminal.note(f"Coverage is {total.percent_now}% now, which is under {fail_under:g}%.")
        return 3
    return 0


def _about_absent_keys(coverage: Coverage) -> Iterator[str]:
    if not coverage.total.resources:
        return
    for key, lacks in coverage.causes.items():
        if lacks[Lack.MISSING]["after"] == coverage.total.resources:
            yield f"nothing has the key {key!r}. Check its case; give one key at a time."
    if coverage.by and all(row.group is None for row in coverage.rows):
        yield f"nothing has the key {coverage.by!r}, which --by names. Check its case."


def _most_offered(plans: Sequence[Plan]) -> list[str]:
    offered = Counter(
        d.key for plan in plans for d in plan.decisions if d.offer and d.action is not Action.IGNORE
    )
    ranked = sorted(offered, key=lambda key: (-offered[key], key))
    # All of them are demanded of every resource, so one rare key would make the total zero.
    return [key for key in ranked if offered[key] >= 0.9 * offered[ranked[0]]][:5]
