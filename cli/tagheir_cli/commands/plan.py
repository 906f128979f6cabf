from tagheir.policy import Mode
from tagheir_cli import cautions
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views import terminal
from tagheir_cli.workspace import Workspace


def run(common: Common, choice: PolicyChoice, only: Narrowing, check: bool, show_all: bool) -> int:
    workspace = Workspace(common, choice)
    plans = workspace.plans(only)
    if (mode := workspace.policy.mode) is not Mode.APPLY:
        terminal.note(f"The policy's mode is {mode}; this is what `mode: apply` would do.")
    unreadable = plan_view.unreadable(plans)
    warnings = [*unreadable, *cautions.about_plans(workspace, plans)]
    waiting = cautions.left_for_backfill(workspace, plans)
    if common.output == "json":
        terminal.show_json({**plan_view.as_json(plans, waiting), "warnings": warnings})
    else:
        terminal.show(*plan_view.as_text(plans, show_all, waiting))
    # Last, so that they have not scrolled away.
    terminal.warn(*warnings)
    if unreadable:
        return 1
    return 3 if check and any(plan.writes for plan in plans) else 0
