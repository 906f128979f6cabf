from tagheir.aws.writer import Writer
from tagheir.model.selection import Denied
from tagheir.model.selector import Selectors
from tagheir.planner.plan import Creation
from tagheir.policy import Mode
from tagheir.reconciler import Reconciler
from tagheir_cli.accounts.creators import CreatorSearch
from tagheir_cli.accounts.live import LiveAccount
from tagheir_cli.accounts.places import Place
from tagheir_cli.accounts.planning import plans_in, unreadable
from tagheir_cli.basics.errors import Failure
from tagheir_cli.basics.finding import warned
from tagheir_cli.basics.flags import Common, Narrowing, PolicyChoice, Writing
from tagheir_cli.basics.terminal import counted
from tagheir_cli.checks import cautions
from tagheir_cli.checks.terraform import TerraformState, read_states
from tagheir_cli.commands.confirming import WritingCommand, confirm_and_write
from tagheir_cli.commands.opening import open_live_fleet
from tagheir_cli.views.all_plans import Proposal
from tagheir_cli.writing.run import Reread


def run(common: Common, choice: PolicyChoice, only: Narrowing, how: Writing) -> int:
    state = read_states(choice.terraform_states)
    # Kept from the plan for the write, since reading the history again would take minutes.
    creations: dict[Place, dict[str, Creation]] = {}
    selectors: dict[Place, Selectors] = {}

    def propose(account: LiveAccount, place: Place) -> Proposal:
        creators = CreatorSearch(account.aws, account.policy) if choice.finds_creators else None
        proposal = _propose(account, choice.file, only, state, creators)
        creations[place] = creators.creations if creators else {}
        selectors[place] = account.selectors(account.policy.resources)
        return proposal

    def rereading(account: LiveAccount, place: Place, writer: Writer) -> Reread:
        return Reconciler(
            account.aws,
            account.policy,
            writer.refused_tags,
            account.owner_access,
            creations=creations[place],
            writable_keys=account.writable_keys,
            selectors=selectors[place],
        ).reread

    command = WritingCommand("apply", only, propose, rereading)
    return confirm_and_write(open_live_fleet(common, choice, only), command, how)


def _propose(
    account: LiveAccount,
    file: str | None,
    only: Narrowing,
    state: TerraformState,
    creators: CreatorSearch | None,
) -> Proposal:
    account.check_policy_is_known()
    if account.choices.common.spread and not (file or account.policy_holder.stored.exists):
        # The organization's may say `mode: off`, and only its administrator account would know.
        raise Failure(
            "there is no policy here, and the starter is not written to many accounts. Pass "
            "--policy FILE, or run this in the administrator account's first Region."
        )
    policy = account.policy
    if policy.mode is not Mode.APPLY:
        raise Failure(
            f"the policy's mode is {policy.mode}, so nothing is written. Use `tagheir plan` to "
            "look, or pass --policy with a file that says `mode: apply`."
        )
    denied = Denied()
    plans = plans_in(account, only, creators=creators, denied=denied)
    if causes := account.selector_store.passing_failures:
        raise Failure(
            f"the guard could not read the selectors ({causes[0]}), so nothing was written. Try "
            "again in a minute."
        )
    unread = unreadable(plans, denied)
    warnings = [*unread, *cautions.about_plans(account, plans), *state.drift(plans)]
    warnings += creators.findings if creators else []
    if not policy.track and any(plan.changes for plan in plans):
        detail = "with `track: false`, only `tagheir undo --journal` can take this back."
        warnings.append(warned("untracked", detail))
    if file and (reverted := cautions.reverted_by_function(account, plans)):
        detail = (
            f"the deployed policy will change this again on {counted(reverted, 'resource')} at "
            "their next event or sweep."
        )
        advice = f"To keep it, first run `tagheir policy push {file}`."
        warnings.append(warned("reverted", detail, advice))
    return Proposal(plans, warnings, bool(unread))
