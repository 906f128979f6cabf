import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from tagheir.aws import inventory
from tagheir.aws.owners import with_owners
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.policy_store import load_policy, read_history
from tagheir.model import Lineage, Ref, kinds
from tagheir.planner import Action, Decision, Plan, Planner
from tagheir.planner.ancestry import lost_owner
from tagheir.policy import Mode, Policy, PolicyError, parse_policy
from tagheir.reconciler import Reconciler
from tagheir.tags import marker
from tagheir.tags.marker import MARKER_KEY
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.views.terminal import counted
from tagheir_cli.workspace import Workspace
from tagheir_cli.writing import confirm_and_write


def run(
    common: Common,
    choice: PolicyChoice,
    only: Narrowing,
    keys: Collection[str],
    yes: bool,
    show_all: bool,
) -> int:
    workspace = Workspace(common, choice)
    # Every kind, whatever the policy says now: it may have said more before.
    plans = [undo_plan(line, keys) for line in workspace.lineages(only, only.kind or kinds.KINDS)]
    removals = [plan for plan in plans if plan.changes]

    def replan(reconciler: Reconciler, refs: Sequence[Ref]) -> list[Plan]:
        return [undo_plan(Lineage(found), keys) for found in inventory.by_ref(reconciler.aws, refs)]

    complete = confirm_and_write(
        common,
        plans,
        lambda: Reconciler(workspace.aws, Policy()),
        replan,
        yes=yes,
        show_all=show_all,
        warnings=[*_unmatched(keys, removals), *_warnings(workspace, removals)],
    )
    return 0 if complete else 1


def undo_plan(lineage: Lineage, keys: Collection[str]) -> Plan:
    """Removes our tags, or those of them in `keys`. The marker goes with the last."""
    tags = lineage.resource.tags
    if marker.is_from_later_release(tags):
        return Plan(lineage, skipped="a later release wrote its marker; upgrade tagheir to undo it")
    ours = marker.written_by_us(tags)
    going = {key: tags[key] for key in sorted(ours) if not keys or key in keys}
    if MARKER_KEY not in tags or (keys and not going):
        return Plan(lineage)
    decisions = tuple(
        Decision(key, Action.REMOVE, "written by tagheir", tags[key]) for key in going
    )
    if staying := {key: (tags[key], origin) for key, origin in ours.items() if key not in going}:
        value = marker.encode(staying, lost_owner(lineage.resource))
        return Plan(lineage, decisions, delete=going, put={MARKER_KEY: value})
    return Plan(lineage, decisions, delete={**going, MARKER_KEY: tags[MARKER_KEY]})


def _unmatched(keys: Collection[str], plans: list[Plan]) -> Iterator[str]:
    for key in sorted(set(keys).difference(*(plan.delete for plan in plans))):
        yield f"tagheir wrote no tag {key!r} here. Check its case; give one key at a time."


def _warnings(workspace: Workspace, plans: list[Plan]) -> Iterator[str]:
    if not plans:
        return
    stored = load_policy(workspace.aws, workspace.parameter)
    deployed, given = stored.policy, workspace.policy_from_file
    enforced = set(given.enforce if given else ())
    # A key counts if it was ever enforced, not only if it is now.
    for entry in read_history(workspace.aws, workspace.parameter) if stored.exists else ():
        with contextlib.suppress(PolicyError):
            enforced.update(parse_policy(entry["Value"]).enforce)
    if lost := sorted(enforced & {change.key for plan in plans for change in plan.changes}):
        yield (
            f"{', '.join(lost)} has been enforced, so tagheir's value may have replaced another, "
            "which undo cannot restore. The function logs what it replaces: tagheir logs ID"
        )
    if deployed and deployed.mode is Mode.APPLY:
        undone = [
            replace(plan.lineage, resource=replace(plan.resource, tags=plan.tags_after))
            for plan in plans
        ]
        cache = OwnerCache(workspace.aws, workspace.clusters)
        again = map(Planner(deployed).plan, with_owners(cache, undone, deployed.owners_to_read))
        if back := sum(
            any(change.key in plan.delete for change in redone.changes)
            for plan, redone in zip(plans, again, strict=True)
        ):
            yield (
                f"the deployed policy would put tags back on {counted(back, 'resource')} at their "
                f"next event or sweep. Set `mode: off` in {workspace.parameter} first."
            )
