from collections import Counter
from collections.abc import Sequence

from tagheir.planner import Action, Plan
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.report import formats
from tagheir_cli.report.coverage import coverage_of
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views import terminal
from tagheir_cli.workspace import Workspace


def run(common: Common, choice: PolicyChoice, only: Narrowing, keys: Sequence[str]) -> int:
    workspace = Workspace(common, choice)
    plans = workspace.plans(only)
    keys = list(dict.fromkeys(keys or workspace.policy.required))
    if not keys:
        terminal.note(
            "The policy has no `required` keys, so this measures those most often on offer. "
            "Set `required`, or pass --key."
        )
        keys = _most_offered(plans)
    coverage = coverage_of(plans, keys)
    for share in coverage.by_key:
        if share.resources and not share.covered_after:
            terminal.warn(
                f"nothing has the key {share.name!r}. Check its case; give one key at a time."
            )
    unreadable = plan_view.unreadable(plans)
    terminal.warn(*unreadable)
    match common.output:
        case "json":
            terminal.show_json({**formats.as_json(coverage), "warnings": unreadable})
        case "csv":
            terminal.write_document(formats.as_csv(coverage))
        case "html":
            terminal.write_document(formats.as_html(coverage, workspace.source.region, unreadable))
        case _:
            terminal.show(*formats.as_text(coverage))
    return 1 if unreadable else 0


def _most_offered(plans: Sequence[Plan]) -> list[str]:
    offered = Counter(
        d.key for plan in plans for d in plan.decisions if d.offer and d.action is not Action.IGNORE
    )
    ranked = sorted(offered, key=lambda key: (-offered[key], key))
    # All of them are demanded of every resource, so one rare key would make the total zero.
    return [key for key in ranked if offered[key] >= 0.9 * offered[ranked[0]]][:5]
