from tagheir.policy import Mode
from tagheir_cli import plan_view
from tagheir_cli.errors import Failure
from tagheir_cli.options import Common, PolicyChoice, Selection
from tagheir_cli.workspace import Workspace
from tagheir_cli.writing import confirm_and_write


def run(common: Common, choice: PolicyChoice, only: Selection, yes: bool, show_all: bool) -> int:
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
        workspace.reconciler,
        lambda reconciler, ids, refused: reconciler.plan(reconciler.read(ids), refused=refused),
        yes=yes,
        show_all=show_all,
        warnings=unreadable,
    )
    return 0 if complete and not unreadable else 1
