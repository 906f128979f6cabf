from collections.abc import Iterator, Sequence

from tagheir.planner import Action, Plan
from tagheir.policy import Mode, Policy
from tagheir.reconciler import Reconciler
from tagheir_cli.errors import Failure
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.views import plan as plan_view
from tagheir_cli.workspace import Workspace
from tagheir_cli.writing import confirm_and_write


def run(common: Common, choice: PolicyChoice, only: Narrowing, yes: bool, show_all: bool) -> int:
    workspace = Workspace(common, choice)
    if (mode := workspace.policy.mode) is not Mode.APPLY:
        raise Failure(
            f"the policy's mode is {mode}, so nothing is written. Use `tagheir plan` to look, or "
            "pass --policy with a file that says `mode: apply`."
        )
    plans = workspace.plans(only)
    unreadable = plan_view.unreadable(plans)
    complete = confirm_and_write(
        common,
        plans,
        lambda: Reconciler(workspace.aws, workspace.policy, workspace.clusters),
        Reconciler.replan,
        yes=yes,
        show_all=show_all,
        warnings=[*unreadable, *_irreversible(workspace.policy, plans)],
    )
    return 0 if complete and not unreadable else 1


def _irreversible(policy: Policy, plans: Sequence[Plan]) -> Iterator[str]:
    changes = [change for plan in plans for change in plan.changes]
    if changes and not policy.track:
        yield "with `track: false`, `tagheir undo` cannot take this back."
    if any(change.action is Action.CHANGE and change.key in policy.enforce for change in changes):
        yield (
            "`tagheir undo` cannot restore the values that `enforce` replaces. To keep them, first "
            "save `tagheir plan --output json`."
        )
