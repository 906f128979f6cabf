from functools import partial

from tagheir.aws.writer import Writer
from tagheir.policy import Mode
from tagheir.reconciler import Reconciler
from tagheir_cli import cautions
from tagheir_cli.errors import Failure
from tagheir_cli.fleet.fleet import Fleet
from tagheir_cli.fleet.writing import confirm_and_write_all
from tagheir_cli.options import Common, Narrowing, PolicyChoice, Writing
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views.terminal import counted
from tagheir_cli.workspace import Workspace
from tagheir_cli.writing import Proposal, WritingCommand, confirm_and_write


def run(common: Common, choice: PolicyChoice, only: Narrowing, how: Writing) -> int:
    command = WritingCommand("apply", partial(_propose, file=choice.file, only=only), _job)
    if common.spread:
        return confirm_and_write_all(Fleet(common, choice, only), command, how)
    return confirm_and_write(Workspace(common, choice), command, how)


def _propose(workspace: Workspace, file: str | None, only: Narrowing) -> Proposal:
    if workspace.common.spread and not (file or workspace.policy_holder.stored.exists):
        # The organization's may say `mode: off`, and only its administrator account would know.
        raise Failure(
            "there is no policy here, and the starter is not written to many accounts. Pass "
            "--policy FILE, or run this in the administrator account's first Region."
        )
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
    if file and (reverted := cautions.reverted_by_function(workspace, plans)):
        warnings.append(
            f"the deployed policy will change this again on {counted(reverted, 'resource')} at "
            f"their next event or sweep. To keep it, first run `tagheir policy push {file}`."
        )
    return Proposal(plans, warnings, bool(unreadable))


def _job(workspace: Workspace) -> Reconciler:
    return Reconciler(workspace.aws, workspace.policy, Writer(workspace.aws), workspace.clusters)
