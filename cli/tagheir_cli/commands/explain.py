from rich.text import Text

from tagheir_cli.accounts.planning import plans_in, unreadable
from tagheir_cli.basics import terminal
from tagheir_cli.basics.flags import Common, Narrowing, PolicyChoice
from tagheir_cli.checks import cautions
from tagheir_cli.commands.opening import open_fleet
from tagheir_cli.views import explanation
from tagheir_cli.views import plan as plan_view


def run(common: Common, choice: PolicyChoice, resource_id: str) -> int:
    only = Narrowing(ids=(resource_id,))
    account = open_fleet(common, choice, only).home
    (plan,) = plans_in(account, only, to_explain=True)
    missing = account.policy.lacking(plan.tags_after)
    unread = unreadable([plan])
    warnings = [*unread, *cautions.about_plans(account, [plan])]
    is_left = bool(cautions.left_for_backfill(account, [plan]))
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
    return 1 if unread else 0
