from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import click

from tagheir.model.selection import Denied
from tagheir.planner import Action, Plan, Remark
from tagheir.policy import Policy
from tagheir.policy.keys import Lack
from tagheir_cli.accounts.account import Account
from tagheir_cli.accounts.planning import plans_under, unreadable
from tagheir_cli.basics import terminal
from tagheir_cli.basics.finding import Finding
from tagheir_cli.basics.flags import Common, Narrowing, PolicyChoice, ReportFlags
from tagheir_cli.basics.terminal import counted
from tagheir_cli.checks.cautions import keys_with, note_passed_over
from tagheir_cli.checks.terraform import read_states
from tagheir_cli.commands.opening import open_fleet
from tagheir_cli.policies.files import load
from tagheir_cli.policies.next_launch import losses, next_resources
from tagheir_cli.report.coverage import Coverage
from tagheir_cli.report.rows import Measured, measure
from tagheir_cli.report.spellings import near_duplicates
from tagheir_cli.views import report as formats
from tagheir_cli.views.rendering import show_document


@dataclass(frozen=True)
class _OfAccount:
    measured: Measured
    policy: Policy
    unread: list[Finding]
    coverage_lost: int
    passed_over: Counter[str]
    # The coverage that new resources would lose.
    losses: list[Finding]


def run(common: Common, choice: PolicyChoice, only: Narrowing, flags: ReportFlags) -> int:
    keys, by, fail_under = flags.keys, flags.by, flags.fail_under
    old = load(flags.no_worse_than).policy if flags.no_worse_than else None
    state = read_states(choice.terraform_states)

    def measured_in(account: Account) -> _OfAccount:
        policy, earlier = account.policy, old and account.with_tables(old)
        denied = Denied()
        pairs = plans_under([*([earlier] if earlier else []), policy], account, only, denied=denied)
        # A kind that only the old policy lists counts for the comparison, and not for the report.
        is_whole = old is None or only.kind or only.ids
        plans = [p for *_, p in pairs if is_whole or p.resource.kind in policy.resources]
        its_keys = list(dict.fromkeys(map(policy.keys.meant_by, keys or policy.required)))
        if not its_keys and (old or fail_under is not None):
            flag = "--no-worse-than" if old else "--fail-under"
            raise click.UsageError(f"{flag} needs keys. Set `required`, or pass --key.")
        if not its_keys:
            terminal.note(
                "The policy has no `required` keys, so this measures those most often on offer. "
                "Set `required`, or pass --key."
            )
        measured = measure(plans, policy, its_keys or _most_offered(plans), by, state)
        unread = unreadable([plan for pair in pairs for plan in pair], denied)
        lost = _coverage_lost(pairs, policy, its_keys) if old else 0
        coming = next_resources(account, earlier, pairs) if earlier else []
        passed_over, worse = keys_with(Remark.PASSED_OVER, plans), losses(coming, policy, its_keys)
        return _OfAccount(measured, policy, unread, lost, passed_over, list(worse))

    fleet, policy, problems, sets_of_keys = open_fleet(common, choice, only), Policy(), [], set()
    coverage, lost, passed_over = Coverage(by, fleet.is_of_many), 0, Counter[str]()
    next_losses = list[str]()
    for place, result in fleet.each("Measuring", lambda account, _: measured_in(account)):
        measured, policy, unread = result.measured, result.policy, result.unread
        lost += result.coverage_lost
        passed_over += result.passed_over
        next_losses += [fleet.prefix(place) + str(each) for each in result.losses]
        coverage.add(place, measured)
        problems += [fleet.prefix(place) + str(each) for each in unread]
        sets_of_keys |= {frozenset(measured.keys)} if measured.rows else set()
    fleet.check_matched(only, coverage.total.whole)
    problems += fleet.problems
    coverage.spellings = near_duplicates(coverage.tags_seen, policy)
    if len(sets_of_keys) > 1:
        terminal.warn("accounts were measured by different keys. To compare them, pass --key.")
    note_passed_over(policy, passed_over)
    terminal.warn(*_about_absent_keys(coverage), *next_losses, *problems)

    match common.output:
        case "json":
            more = fleet.as_json(bool(problems))
            terminal.show_json({**formats.as_json(coverage), "warnings": problems, **more})
        case "csv":
            terminal.write_lines(formats.as_csv(coverage))
        case output:
            document = formats.document_of(coverage, problems, every_fix=output == "markdown")
            show_document(document, output, flags.show_all)
    if common.output == "text":
        hint = [] if flags.show_all else [terminal.text((formats.what_all_adds(coverage), "dim"))]
        terminal.show(*hint, *fleet.caveats)
    if problems:
        return 1
    if lost > 0:
        terminal.note(f"{flags.no_worse_than} would cover {counted(lost, 'more resource')}.")
        return 3
    if next_losses:
        terminal.note(f"{flags.no_worse_than} would cover more of the resources that come next.")
        return 3
    if (total := coverage.total).is_under(fail_under):
        terminal.note(f"Coverage is {total.percent_now}% now, which is under {fail_under:g}%.")
        return 3
    return 0


def _coverage_lost(pairs: Sequence[Sequence[Plan]], policy: Policy, keys: Sequence[str]) -> int:
    """Both plans are held to the new policy's keys and values, so that only their tags differ."""
    old, new = (sum(not policy.keys.lacking(keys, p[n].tags_after) for p in pairs) for n in (0, 1))
    return old - new


def _about_absent_keys(coverage: Coverage) -> Iterator[str]:
    if not coverage.total.whole:
        return
    for key, lacks in coverage.causes.items():
        if lacks[Lack.MISSING]["after"] == coverage.total.whole:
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
