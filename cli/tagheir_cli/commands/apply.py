from tagheir.aws.writer import Writer
from tagheir.policy import Mode
from tagheir.reconciler import Reconciler
from tagheir_cli import cautions
from tagheir_cli.errors import Failure
from tagheir_cli.journal import check_is_new
from tagheir_cli.options import Common, Narrowing, PolicyChoice, Writing
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views.terminal import counted
from tagheir_cli.workspace import Workspace
from tagheir_cli.writing import confirm_and_write


def run(common: Common, choice: PolicyChoice, only: Narrowing, how: Writing) -> int:
    check_is_new(how.journal)
    workspace = Workspace(common, choice)
    policy = workspace.policy
    if policy.mode is not Mode.APPLY:
        raise Failure(
            f"the policy's mode is {policy.mode}, so nothing is written. Use `tagheir plan` to "
            "look, or pass --policy with a file that says `mode: apply`."
        )
    plans = workspace.plans(only)
    unreadable = plan_view.unreadable(plans)
    warnings = [*unreadable, *cautions.about_plans(workspace, plans)]
    if not policy.track and any(plan.changes for plan in plans):
        warnings.append("with `track: false`, only `tagheir undo --journal` can take this back.")
    if choice.file and (reverted := cautions.reverted_by_function(workspace, plans)):
        warnings.append(
            f"the deployed policy will change this again on {counted(reverted, 'resource')} at "
            f"their next event or sweep. To keep it, first run `tagheir policy push {choice.file}`."
        )
    reconciler = Reconciler(workspace.aws, policy, Writer(workspace.aws), workspace.clusters)
    complete = confirm_and_write(workspace, "apply", plans, reconciler, how, warnings)
    return 0 if complete and not unreadable else 1
