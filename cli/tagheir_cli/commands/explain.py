from collections.abc import Iterator
from typing import Any

from rich.text import Text
from rich.tree import Tree

from tagheir import kinds
from tagheir.aws import inventory
from tagheir.model import Gap, Lineage, Owner
from tagheir.planner import Plan
from tagheir.planner.plan import missing_keys
from tagheir_cli import plan_view, terminal
from tagheir_cli.options import Common, PolicyChoice
from tagheir_cli.terminal import counted, quoted, text
from tagheir_cli.workspace import Workspace


def run(common: Common, choice: PolicyChoice, resource_id: str) -> int:
    workspace = Workspace(common, choice)
    lineages = inventory.chains(workspace.aws, workspace.find([resource_id]), kinds.KINDS)
    (plan,) = workspace.reconciler().plan(lineages)
    missing = missing_keys(workspace.policy.required, plan.tags_after)
    unreadable = plan_view.unreadable([plan])
    terminal.warn(*unreadable)
    if common.output == "json":
        terminal.show_json(
            {
                "resource": _lineage_json(plan.lineage, plan),
                "skipped": plan.skipped,
                "decisions": [
                    d.as_json()
                    | {"beat": [{"source": o.source, "value": o.value} for o in d.beaten]}
                    for d in plan.decisions
                ],
                "missing_required": missing,
                "warnings": unreadable,
            }
        )
    else:
        terminal.show(_tree(plan.lineage, plan), Text(), *_keys(plan, missing))
    return 1 if unreadable else 0


def _owners(lineage: Lineage, plan: Plan) -> list[Owner]:
    """The owners that bear on the plan, each under the topmost resource that has it."""
    above = [owner for up in list(lineage.upwards())[1:] for owner in up.owners]
    return [owner for owner in lineage.owners if owner in plan.owners and owner not in above]


def _tree(lineage: Lineage, plan: Plan) -> Tree:
    tree = Tree(text((f"{lineage.resource.kind} {lineage.resource.id}", "bold")))
    if isinstance(lineage.parent, Lineage):
        tree.children.append(_tree(lineage.parent, plan))
    elif isinstance(lineage.parent, Gap):
        tree.add(text((f"unknown: {lineage.parent.reason}", "yellow")))
    for owner in _owners(lineage, plan):
        state = f"unknown: {owner.gap.reason}" if owner.gap else counted(len(owner.tags), "tag")
        tree.add(text(owner.label, (f"  {state}", "yellow" if owner.gap else "dim")))
    if not tree.children and lineage is plan.lineage:
        tree.add(text(("no owner", "dim")))
    return tree


def _keys(plan: Plan, missing: list[str]) -> Iterator[Text]:
    if plan.skipped:
        yield text((f"Skipped: {plan.skipped}", "cyan"))
    elif not plan.decisions:
        yield text("It has no tags, and nothing offers any.")
    for decision in plan.decisions:
        yield plan_view.decision_line(decision.as_json())
        for offer in decision.beaten:
            yield text((f"    ahead of {quoted(offer.value)} from {offer.source}", "dim"))
    if missing:
        yield text((f"Required, and nothing supplies it: {', '.join(missing)}", "red"))


def _lineage_json(lineage: Lineage, plan: Plan) -> dict[str, Any]:
    parent = lineage.parent
    return {
        "id": lineage.resource.id,
        "kind": lineage.resource.kind,
        "tags": dict(lineage.resource.tags),
        "parent": _lineage_json(parent, plan) if isinstance(parent, Lineage) else None,
        "parent_unknown": parent.reason if isinstance(parent, Gap) else None,
        "owners": [
            {
                "type": owner.type,
                "name": owner.name,
                "part": owner.part or None,
                "tags": dict(owner.tags),
                "unknown": owner.gap.reason if owner.gap else None,
            }
            for owner in _owners(lineage, plan)
        ],
    }
