from rich.text import Text

from tagheir_cli import cautions
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.views import explanation, terminal
from tagheir_cli.views import plan as plan_view
from tagheir_cli.workspace import Workspace


def run(common: Common, choice: PolicyChoice, resource_id: str) -> int:
    workspace = Workspace(common, choice)
    (plan,) = workspace.plans(Narrowing(ids=(resource_id,)), to_explain=True)
    missing = workspace.policy.lacking(plan.tags_after)
    unreadable = plan_view.unreadable([plan])
    warnings = [*unreadable, *cautions.about_plans(workspace, [plan])]
    is_left = bool(cautions.left_for_backfill(workspace, [plan]))
    if common.output == "json":
        terminal.show_json(
            {
                "resource": explanation.lineage_json(plan.lineage, plan),
                "skipped": plan.skipped,
                "decisions": [
                    d.as_json()
                    | {"beat": [{"source": o.source, "value": o.value} for o in d.beaten]}
                    for d in plan.decisions
                ],
                "not_matched": [mismatch._asdict() for mismatch in plan.mismatches],
                "missing_required": list(missing),
                "left_for_backfill": is_left,
                "warnings": warnings,
            }
        )
    else:
        terminal.show(
            explanation.tree(plan.lineage, plan), Text(), *explanation.key_lines(plan, missing)
        )
        if is_left:
            terminal.show(plan_view.backfill_notice("it"))
    terminal.warn(*warnings)
    return 1 if unreadable else 0
