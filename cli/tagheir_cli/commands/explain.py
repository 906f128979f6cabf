from rich.text import Text

from tagheir.wording import described, why_skipped
from tagheir_cli.accounts.live import LiveAccount
from tagheir_cli.accounts.planning import plans_in, unreadable
from tagheir_cli.basics import terminal
from tagheir_cli.basics.flags import Common, Narrowing, PolicyChoice
from tagheir_cli.checks import cautions
from tagheir_cli.checks.terraform import read_states
from tagheir_cli.commands.opening import open_fleet
from tagheir_cli.diagnosis.fixes import Fixes
from tagheir_cli.diagnosis.problems import Diagnosis
from tagheir_cli.views import explanation
from tagheir_cli.views import plan as plan_view


def run(common: Common, choice: PolicyChoice, resource_id: str, show_all: bool) -> int:
    only, state = Narrowing(ids=(resource_id,)), read_states(choice.terraform_states)
    account = open_fleet(common, choice, only).home
    (plan,) = plans_in(account, only, to_explain=True)
    policy, diagnosis = account.policy, Diagnosis(account.policy)
    missing, gathered = diagnosis.lacking(plan, policy.required), Fixes(policy, None, state)
    gathered.add(plan, [*missing.values(), *diagnosis.stale(plan)])
    fixes = list(gathered.finish().values())
    unread = unreadable([plan], denied={})
    warnings = [*unread, *cautions.about_plans(account, [plan]), *state.drift([plan])]
    is_left = bool(cautions.left_for_backfill(account, [plan]))
    if common.output == "json":
        terminal.show_json(
            {
                "resource": explanation.lineage_json(plan.lineage, plan),
                "skipped": why_skipped(plan),
                "decisions": [
                    described(d)
                    | {"beat": [{"source": o.source, "value": o.value} for o in d.beaten]}
                    | {"row": dict(plan.table_rows).get(d.key)}
                    for d in plan.decisions
                ],
                "not_matched": [mismatch._asdict() for mismatch in plan.mismatches],
                "missing_required": list(missing),
                "fixes": [fix.as_json() for fix in fixes],
                "left_for_backfill": is_left,
                "warnings": list(map(str, warnings)),
            }
        )
    else:
        terminal.show(
            *explanation.answer(plan, policy.required, missing, fixes),
            Text(),
            *explanation.key_lines(plan, missing, show_all),
            Text(),
            explanation.tree(plan.lineage, plan),
        )
        if is_left:
            terminal.show(plan_view.backfill_notice("it"))
    if plan.writes and isinstance(account, LiveAccount) and account.installation.is_surely_absent:
        terminal.note(
            f"tagheir is not deployed in {account.aws.region}, so nothing writes these by itself. "
            f"Run `tagheir apply {plan.resource.id}`, or deploy it."
        )
    terminal.warn(*warnings)
    return 1 if unread else 0
