"""Reads resources together with what is attached to them, and links each to its parents."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir.aws.resources import api_for
from tagheir.model import Absence, Gap, Lineage, Ref, Resource, kinds


def by_ref(aws: Aws, refs: Iterable[Ref]) -> list[Resource]:
    """Those of the resources that AWS shows."""
    return [found for kind, ids in _by_kind(refs) for found in api_for(kind).by_id(aws, ids)]


def _by_kind(refs: Iterable[Ref]) -> list[tuple[str, list[str]]]:
    ids = defaultdict(set)
    for ref in refs:
        ids[ref.kind].add(ref.id)
    return [(kind, sorted(ids[kind])) for kind in kinds.in_order(ids)]


def with_children(
    aws: Aws, roots: Sequence[Resource], wanted: Collection[str], deep: bool = False
) -> list[Resource]:
    """The roots and what is attached to them; with `deep`, all that inherits from them."""
    found = {root.id: root for root in roots}
    # Snapshots are reached through volumes, whether or not those are wanted.
    through = {parent for kind in wanted for parent in kinds.KINDS[kind].parents} if deep else ()
    for kind in kinds.parents_first({*wanted, *through}):
        parents = [resource for resource in found.values() if not resource.ended]
        found.update((child.id, child) for child in api_for(kind).children_of(aws, parents, deep))
    return list(found.values())


def linked(
    aws: Aws, resources: Sequence[Resource], wanted: Collection[str], just_made: bool = False
) -> list[Lineage]:
    """The wanted resources, each linked to its parents, which are read if they are not given.

    With `just_made`, an instance that EC2 does not show is taken to be late rather than gone.
    """
    subjects = [r for r in resources if r.kind in wanted and not r.ended]
    known = {resource.ref: resource for resource in resources}
    unreadable: dict[str, Gap] = {}
    asked, level = set(known), subjects
    while parents := {resource.parent for resource in level if resource.parent}:
        for kind, ids in _by_kind(parents - asked):
            try:
                known.update((parent.ref, parent) for parent in api_for(kind).by_id(aws, ids))
            except AwsError as error:
                unreadable.update(dict.fromkeys(ids, error.as_gap(f"its {kind}")))
        asked |= parents
        level = [known[ref] for ref in parents if ref in known]

    def link(resource: Resource) -> Lineage:
        if (parent := resource.parent) is None:
            return Lineage(resource)
        if parent in known and not known[parent].ended:
            return Lineage(resource, link(known[parent]))
        expected = resource.attached_to or (just_made and parent.kind == kinds.INSTANCE)
        gap = Gap(Absence.GONE, f"{parent.id} no longer exists")
        if expected and parent not in known:
            gap = Gap(Absence.NOT_YET, f"EC2 does not show {parent.id} yet")
        return Lineage(resource, unreadable.get(parent.id, gap))

    return [link(resource) for resource in subjects]
