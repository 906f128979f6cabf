"""One plan in full: the chain of owners, and each key's story."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.text import Text
from rich.tree import Tree

from tagheir.model import Gap, Lineage, Owner
from tagheir.planner import Plan
from tagheir.policy.keys import Lack
from tagheir_cli.basics.terminal import counted, quoted, text
from tagheir_cli.views import plan as plan_view

_LACKS = {
    Lack.MISSING: "nothing supplies it",
    Lack.PLACEHOLDER: "it has only a placeholder",
    Lack.OUTSIDE_VALUES: "its value is not one of its `values`",
}


def _owners(lineage: Lineage, plan: Plan) -> list[Owner]:
    """The owners that bear on the plan, each under the topmost resource that has it."""
    # By label, because the plan's copy of a group may offer its unpropagated tags too.
    weighed = {owner.label: owner for owner in plan.owners}
    above = {owner.label for up in list(lineage.upwards())[1:] for owner in up.owners}
    labels = [owner.label for owner in lineage.owners if owner.label not in above]
    return [weighed[label] for label in labels if label in weighed]


def tree(lineage: Lineage, plan: Plan) -> Tree:
    node = Tree(text((f"{lineage.resource.kind} {lineage.resource.id}", "bold")))
    if isinstance(lineage.parent, Lineage):
        node.children.append(tree(lineage.parent, plan))
    elif isinstance(lineage.parent, Gap):
        node.add(text((f"unknown: {lineage.parent.reason}", "yellow")))
    for owner in _owners(lineage, plan):
        state = f"unknown: {owner.gap.reason}" if owner.gap else counted(len(owner.tags), "tag")
        node.add(text(owner.label, (f"  {state}", "yellow" if owner.gap else "dim")))
    if lineage.missing_parent:
        node.add(text((f"its first parent: {lineage.missing_parent.reason}", "dim")))
    if service := _unfollowed_service(lineage):
        node.add(text((service, "dim")))
    if not node.children and lineage is plan.lineage:
        node.add(text(("no owner", "dim")))
    return node


def _unfollowed_service(lineage: Lineage) -> str | None:
    service = lineage.resource.attributes.get("service")
    if service is None or lineage.parent is not None:
        return None
    if lineage.resource.listed_by:
        return f"it seems to serve {service}; a version 2 policy follows one that lists it"
    return f"it seems to serve {service}, which tagheir cannot follow. Use a rule, or `network`"


def key_lines(plan: Plan, missing: Mapping[str, Lack]) -> Iterator[Text]:
    if plan.skipped:
        yield text((f"Skipped: {plan.skipped}", "cyan"))
    elif not plan.decisions:
        yield text("It has no tags, and nothing offers any.")
    for decision in plan.decisions:
        yield plan_view.decision_line(decision.as_json())
        for offer in decision.beaten:
            yield text((f"    ahead of {quoted(offer.value)} from {offer.source}", "dim"))
        for blank in plan.came_up_empty(decision.key):
            if blank.reason != decision.reason:
                yield text((f"    {blank.source} gives nothing: {blank.reason}", "dim"))
    for mismatch in plan.mismatches:
        near_miss = f". Near miss: {mismatch.near_miss}" if mismatch.near_miss else ""
        yield text(
            (f"{mismatch.rule} does not match: {mismatch.reason}", "dim"), (near_miss, "yellow")
        )
    for lack, words in _LACKS.items():
        if keys := [key for key in missing if missing[key] is lack]:
            yield text((f"Required, and {words}: {', '.join(keys)}", "red"))


def lineage_json(lineage: Lineage, plan: Plan) -> dict[str, Any]:
    parent = lineage.parent
    return {
        "id": lineage.resource.id,
        "kind": lineage.resource.kind,
        "tags": dict(lineage.resource.tags),
        "parent": lineage_json(parent, plan) if isinstance(parent, Lineage) else None,
        "parent_unknown": parent.reason if isinstance(parent, Gap) else None,
        "service": lineage.resource.attributes.get("service"),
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
