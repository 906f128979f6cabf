from collections.abc import Sequence
from dataclasses import asdict

from tagheir.planner import Plan
from tagheir.policy import Mode
from tagheir_cli import cautions
from tagheir_cli.comparison import changed_settings, difference
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.policy_file import load
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views import terminal
from tagheir_cli.views.markdown import as_markdown
from tagheir_cli.views.without_row import without_row, without_row_lines
from tagheir_cli.workspace import Workspace


def run(
    common: Common,
    choice: PolicyChoice,
    only: Narrowing,
    check: bool,
    show_all: bool,
    against: str | None,
) -> int:
    old_file, workspace = load(against) if against else None, Workspace(common, choice)
    if old_file:
        old_policy = workspace.with_tables(old_file.policy)
        pairs = workspace.plans_under((old_policy, workspace.policy), only)
        unreadable = plan_view.unreadable([plan for pair in pairs for plan in pair])
        shown = [difference(*pair) for pair in pairs]
        plans = [new for (_, new), change in zip(pairs, shown, strict=True) if change.writes]
        settings = list(changed_settings(old_policy, workspace.policy))
    else:
        shown = plans = workspace.plans(only)
        unreadable, settings = plan_view.unreadable(plans), []
    if (mode := workspace.policy.mode) is not Mode.APPLY:
        terminal.note(f"The policy's mode is {mode}; this is what `mode: apply` would do.")
    warnings = [*unreadable, *settings, *cautions.about_plans(workspace, plans)]
    heading = "What this edit of tagheir's policy changes" if against else "tagheir plan"
    _show(
        workspace, shown, cautions.left_for_backfill(workspace, plans), warnings, show_all, heading
    )
    # Last, so that they have not scrolled away.
    terminal.warn(*warnings)
    if unreadable:
        return 1
    return 3 if check and any(plan.writes for plan in shown) else 0


def _show(
    workspace: Workspace,
    plans: Sequence[Plan],
    waiting: set[str],
    warnings: Sequence[str],
    show_all: bool,
    heading: str,
) -> None:
    unlisted = without_row(plans)
    if workspace.common.output == "json":
        more = {"without_row": list(map(asdict, unlisted)), "warnings": warnings}
        terminal.show_json(plan_view.as_json(plans, waiting) | more)
        return
    lines = [*plan_view.as_text(plans, show_all, waiting), *without_row_lines(unlisted, show_all)]
    if workspace.common.output == "markdown":
        summary = plan_view.summary(plans)
        details = [line for line in lines if line != summary]
        terminal.write_document(as_markdown(heading, summary, details, warnings))
    else:
        terminal.show(*lines)
