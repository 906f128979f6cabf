from collections import Counter
from collections.abc import Sequence

import click

from tagheir.planner import Action, Plan
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.report import formats
from tagheir_cli.report.coverage import coverage_of
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views import terminal
from tagheir_cli.workspace import Workspace


def run(
    common: Common,
    choice: PolicyChoice,
    only: Narrowing,
    keys: Sequence[str],
    by: str | None,
    fail_under: float | None,
) -> int:
    workspace = Workspace(common, choice)
    plans = workspace.plans(only)
    keys = list(dict.fromkeys(keys or workspace.policy.required))
    if not keys and fail_under is not None:
        raise click.UsageError("--fail-under needs keys. Set `required`, or pass --key.")
    if not keys:
        terminal.note(
            "The policy has no `required` keys, so this measures those most often on offer. "
            "Set `required`, or pass --key."
        )
        keys = _most_offered(plans)
    coverage = coverage_of(plans, workspace.policy, keys, by, workspace.aws)
    for share in coverage.by_key:
        if share.resources and not any(share.name in row.values for row in coverage.rows):
            terminal.warn(
                f"nothing has the key {share.name!r}. Check its case; give one key at a time."
            )
    if by and plans and all(row.group is None for row in coverage.rows):
        terminal.warn(f"nothing has the key {by!r}, which --by names. Check its case.")
    unreadable = plan_view.unreadable(plans)
    terminal.warn(*unreadable)
    match common.output:
        case "json":
            terminal.show_json({**formats.as_json(coverage), "warnings": unreadable})
        case "csv":
            terminal.write_lines(formats.as_csv(coverage))
        case "html":
            terminal.write_document(formats.as_html(coverage, unreadable))
        case _:
            terminal.show(*formats.as_text(coverage))
    if unreadable:
        return 1
    total = coverage.total
    if fail_under is not None and 100 * total.covered_now < fail_under * total.resources:
        terminal.note(f"Coverage is {total.percent_now}% now, which is under {fail_under:g}%.")
        return 3
    return 0


def _most_offered(plans: Sequence[Plan]) -> list[str]:
    offered = Counter(
        d.key for plan in plans for d in plan.decisions if d.offer and d.action is not Action.IGNORE
    )
    ranked = sorted(offered, key=lambda key: (-offered[key], key))
    # All of them are demanded of every resource, so one rare key would make the total zero.
    return [key for key in ranked if offered[key] >= 0.9 * offered[ranked[0]]][:5]
