import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from tagheir.aws import inventory
from tagheir.aws.gateway import Aws
from tagheir.aws.linking import linked
from tagheir.aws.policy_store import read_history
from tagheir.aws.writer import Outcome, Writer
from tagheir.model import Lineage, Origin, Ref, kinds
from tagheir.planner import Plan
from tagheir.planner.inheritance import why_stray
from tagheir.policy import Policy, PolicyError, parse_policy
from tagheir.reconciler import Round
from tagheir_cli import cautions
from tagheir_cli.access import denied_kinds
from tagheir_cli.errors import Failure
from tagheir_cli.fleet.fleet import Fleet, PlaceFailure
from tagheir_cli.fleet.places import Place
from tagheir_cli.fleet.writing import confirm_and_write_all
from tagheir_cli.journal import Journal, read_journal
from tagheir_cli.options import Common, Narrowing, PolicyChoice, Writing
from tagheir_cli.taking_back import Chooser, removal_plan, restoring_plan
from tagheir_cli.views.terminal import counted
from tagheir_cli.workspace import Workspace
from tagheir_cli.writing import Proposal, WritingCommand, confirm_and_write

# A role that was made for an earlier release may not list these.
_MAY_BE_DENIED = (kinds.IMAGE, kinds.NAT_GATEWAY, kinds.ENDPOINT)


@dataclass(frozen=True)
class What:
    """Which of tagheir's writes to take back. With nothing set, all of them."""

    keys: Collection[str] = ()
    withheld: bool = False
    journal: str | None = None


def run(common: Common, choice: PolicyChoice, only: Narrowing, what: What, how: Writing) -> int:
    if what.journal and (what.keys or what.withheld or only != Narrowing()):
        raise click.UsageError("--journal takes back a whole run. Drop the ids and filters.")
    command = WritingCommand(
        "undo",
        partial(_propose, only=only, what=what),
        lambda workspace: _Undoing(workspace.aws, _planning(workspace, what)),
    )
    if not common.spread:
        return confirm_and_write(Workspace(common, choice), command, how)
    fleet = Fleet(common, choice, only)
    if what.journal:
        _keep_to_journals(fleet, Path(what.journal))
    return confirm_and_write_all(fleet, command, how)


def _keep_to_journals(fleet: Fleet, folder: Path) -> None:
    if not (names := {path.name for path in folder.glob("*.jsonl")}):
        raise Failure(f"{folder} is not a folder of journals. Give the one that the run named.")
    fleet.places = [place for place in fleet.places if place.file_name in names]
    if not fleet.places:
        raise Failure("the flags cover none of the journals. Give those of the run.")
    for name in sorted(names.difference(place.file_name for place in fleet.places)):
        place = Place(*name.removesuffix(".jsonl").partition("-")[::2])
        fleet.failures.append(PlaceFailure(place, "it has a journal, and the flags leave it out."))


def _planning(workspace: Workspace, what: What) -> Callable[[Lineage], Plan]:
    if not what.journal:
        return partial(removal_plan, chosen=_chooser(workspace, what))
    entries = _journal(workspace, what.journal).entries
    return lambda lineage: restoring_plan(lineage, entries[lineage.resource.ref])


def _propose(workspace: Workspace, only: Narrowing, what: What) -> Proposal:
    if what.journal:
        plans, warnings = _by_journal(workspace, _journal(workspace, what.journal))
    else:
        planning = _planning(workspace, what)
        # Every kind, whatever the policy says now: it may have said more before.
        unreadable = sorted(denied_kinds(workspace.aws, () if only.kind else _MAY_BE_DENIED))
        wanted = only.kind or kinds.KINDS.keys() - set(unreadable)
        plans = list(
            map(planning, workspace.lineages(only, wanted, further_parents=not unreadable))
        )
        warnings = [
            f"you may not list the kind {kind}, so any tags on it stay." for kind in unreadable
        ]
        # Among many accounts, most may lack any one key.
        warnings += [
            *_unmatched(() if workspace.common.spread else what.keys, plans),
            *_unrestorable(workspace, plans),
        ]
    if reverted := cautions.reverted_by_function(workspace, plans):
        warnings.append(
            f"the deployed policy would put tags back on {counted(reverted, 'resource')} at their "
            f"next event or sweep. Set `mode: off` in {workspace.parameter} first."
        )
    warnings += cautions.about_selectors(workspace, plans, Policy())
    return Proposal(plans, warnings)


class _Undoing:
    """The `Job` of an undo, whose plans need only each resource's own tags."""

    def __init__(self, aws: Aws, planning: Callable[[Lineage], Plan]) -> None:
        self._aws, self._planning, self.writer = aws, planning, Writer(aws)

    def reread(self, refs: Sequence[Ref]) -> Round:
        planned = Round(self._aws.clock.now(), [], insists=True)
        found = inventory.by_ref(self._aws, refs, planned.failures)
        planned.plans = [self._planning(Lineage(r)) for r in found if not r.ended]
        return planned

    def write(self, planned: Round) -> Iterator[Outcome]:
        return planned.write(self.writer, self._aws.clock)


def _chooser(workspace: Workspace, what: What) -> Chooser | None:
    def is_chosen(kind: str, key: str, value: str, origin: Origin) -> bool:
        if what.withheld and not why_stray(workspace.policy, kind, key, value, origin):
            return False
        return not what.keys or key in what.keys

    return is_chosen if what.keys or what.withheld else None


def _journal(workspace: Workspace, file: str) -> Journal:
    aws = workspace.aws
    if workspace.common.spread:
        file = str(Path(file, Place(aws.account, aws.region).file_name))
    elif Path(file).is_dir():
        raise Failure(
            f"{file} is a folder. Give one of its files, or the run's --accounts and --regions."
        )
    journal = read_journal(file)
    if (journal.account, journal.region) != (aws.account, aws.region):
        raise Failure(
            f"{file} is about account {journal.account} in {journal.region}, and this is "
            f"{aws.account} in {aws.region}. Pass that --profile and --region."
        )

    return journal


def _by_journal(workspace: Workspace, journal: Journal) -> tuple[list[Plan], list[str]]:
    aws, warnings = workspace.aws, []
    lineages = linked(aws, inventory.by_ref(aws, journal.entries), kinds.KINDS)
    plans = [restoring_plan(each, journal.entries[each.resource.ref]) for each in lineages]
    if gone := len(journal.entries) - len(plans):
        warnings.append(f"the journal has {counted(gone, 'resource')} that EC2 no longer shows.")
    if edited := sum(len(plan.notes) for plan in plans):
        warnings.append(f"{counted(edited, 'tag')} edited since that run will be left alone.")
    return plans, warnings


def _unmatched(keys: Collection[str], plans: list[Plan]) -> Iterator[str]:
    for key in sorted(set(keys).difference(*(plan.delete for plan in plans))):
        yield f"tagheir wrote no tag {key!r} here. Check its case; give one key at a time."


def _unrestorable(workspace: Workspace, plans: list[Plan]) -> Iterator[str]:
    if not (removed := {change.key for plan in plans for change in plan.changes}):
        return
    enforced = set(workspace.policy_from_file.enforce if workspace.policy_from_file else ())
    enforced.update(workspace.stored.policy.enforce if workspace.stored.policy else ())
    has_history = workspace.stored.exists and not workspace.follows_organization
    # A key counts if it was ever enforced, not only if it is now.
    for entry in read_history(workspace.aws, workspace.parameter) if has_history else ():
        with contextlib.suppress(PolicyError):
            enforced.update(parse_policy(entry["Value"]).enforce)
    if lost := sorted(enforced & removed):
        yield (
            f"{', '.join(lost)} has been enforced, so tagheir's value may have replaced another, "
            "which this cannot restore. For what `apply` replaced, use `undo --journal FILE`. The "
            "function logs what it replaces: tagheir logs ID"
        )
