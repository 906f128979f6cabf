"""Reads resources together with what hangs from them and what they hang from."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from tagheir import conventions, kinds
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir.aws.kinds import api_for, instance
from tagheir.aws.owners import read_owners
from tagheir.aws.owners.lookup import Lookup
from tagheir.events.work import Scope
from tagheir.model import Absence, Gap, Lineage, Resource

_SCOPE_FILTERS = {
    kinds.INSTANCE: "instance-id",
    kinds.ASG: f"tag:{conventions.GROUP_TAG}",
    kinds.LAUNCH_TEMPLATE: f"tag:{conventions.TEMPLATE_TAG}",
    kinds.NODEGROUP: f"tag:{conventions.NODEGROUP_TAG}",
}
# These are read with their instance, so that the three can share a write.
_WITH_INSTANCE = (kinds.VOLUME, kinds.INTERFACE)


def by_id(aws: Aws, ids: Iterable[str]) -> list[Resource]:
    by_kind = defaultdict(list)
    for resource_id in sorted(set(ids)):
        if kind := kinds.kind_of(resource_id):
            by_kind[kind].append(resource_id)
    return [
        resource for kind, some in by_kind.items() for resource in api_for(kind).by_id(aws, some)
    ]


def with_children(
    aws: Aws, roots: Sequence[Resource], wanted: Collection[str], deep: bool = False
) -> list[Resource]:
    """The roots and what is attached to them; with `deep`, all that inherits from them."""
    found = {root.id: root for root in roots}
    # Snapshots are reached through volumes, whether or not those are wanted.
    through = {parent for kind in wanted for parent in kinds.KINDS[kind].parents} if deep else ()
    for kind in kinds.KINDS:
        if kind in wanted or kind in through:
            parents = [resource for resource in found.values() if not resource.ended]
            found.update(
                (child.id, child) for child in api_for(kind).children_of(aws, parents, deep)
            )
    return list(found.values())


def stages(wanted: Collection[str], scope: Scope | None) -> list[str]:
    """The listings that a walk goes through, each named for the kind that it lists."""
    if scope and scope.owner in _SCOPE_FILTERS:
        return [kinds.INSTANCE]
    by_instance = any(kind in wanted for kind in _WITH_INSTANCE)
    return [
        kind for kind in kinds.KINDS if kind in wanted or (kind == kinds.INSTANCE and by_instance)
    ]


def read_page(
    aws: Aws, stage: str, token: str | None, wanted: Collection[str], scope: Scope | None
) -> tuple[list[Lineage], str | None]:
    """One page of a walk. Over a whole walk, each wanted resource in scope comes once."""
    if scope and scope.owner in _SCOPE_FILTERS:
        page = instance.API.page(aws, token, (_SCOPE_FILTERS[scope.owner], scope.names))
        resources = with_children(aws, page.resources, wanted, deep=True)
    elif stage == kinds.INSTANCE:
        page = instance.API.page(aws, token)
        ids = {resource.id for resource in page.resources}
        # A Multi-Attach volume belongs to the page that has its parent.
        family = with_children(aws, page.resources, wanted)
        resources = [member for member in family if member.id in ids or member.parent_id in ids]
    else:
        page = api_for(stage).page(aws, token)
        done = stage in _WITH_INSTANCE
        resources = [member for member in page.resources if not (done and member.attached_to)]
    lineages = chains(aws, resources, wanted)
    return [line for line in lineages if not scope or in_scope(line, scope)], page.next_token


def walk(aws: Aws, wanted: Collection[str], scope: Scope | None = None) -> Iterator[list[Lineage]]:
    for stage in stages(wanted, scope):
        token = None
        while True:
            lineages, token = read_page(aws, stage, token, wanted, scope)
            yield lineages
            if not token:
                break


def in_scope(lineage: Lineage, scope: Scope) -> bool:
    if scope.owner == kinds.CLUSTER:
        return conventions.nearest_cluster(lineage) in scope.names
    top = list(lineage.upwards())[-1].resource
    if scope.owner == kinds.INSTANCE:
        return top.id in scope.names
    return top.tags.get(_SCOPE_FILTERS[scope.owner].removeprefix("tag:")) in scope.names


def chains(
    aws: Aws, resources: Sequence[Resource], wanted: Collection[str], just_made: bool = False
) -> list[Lineage]:
    """The wanted resources, each linked to its parents, which are read if they are not given.

    With `just_made`, an instance that EC2 does not show is taken to be late rather than gone.
    """
    subjects = [r for r in resources if r.kind in wanted and not r.ended]
    known = {resource.id: resource for resource in resources}
    unreadable: dict[str, Gap] = {}
    asked, level = set(known), subjects
    while parent_ids := {resource.parent_id for resource in level if resource.parent_id}:
        for kind in kinds.KINDS:
            missing = [name for name in parent_ids - asked if kinds.kind_of(name) == kind]
            try:
                known.update((parent.id, parent) for parent in by_id(aws, missing))
            except AwsError as error:
                unreadable.update(dict.fromkeys(missing, error.as_gap(f"its {kind}")))
        asked |= parent_ids
        level = [known[name] for name in parent_ids if name in known]

    def link(resource: Resource) -> Lineage:
        if (parent_id := resource.parent_id) is None:
            return Lineage(resource)
        if parent_id in known and not known[parent_id].ended:
            return Lineage(resource, link(known[parent_id]))
        expected = resource.attached_to or (
            just_made and kinds.kind_of(parent_id) == kinds.INSTANCE
        )
        gap = Gap(Absence.GONE, f"{parent_id} no longer exists")
        if expected and parent_id not in known:
            gap = Gap(Absence.NOT_YET, f"EC2 does not show {parent_id} yet")
        return Lineage(resource, unreadable.get(parent_id, gap))

    return [link(resource) for resource in subjects]


def with_owners(lookup: Lookup, lineages: Sequence[Lineage]) -> list[Lineage]:
    resources = {up.resource.id: up.resource for line in lineages for up in line.upwards()}
    owners = read_owners(lookup, list(resources.values()))

    def attach(lineage: Lineage) -> Lineage:
        parent = attach(lineage.parent) if isinstance(lineage.parent, Lineage) else lineage.parent
        return replace(lineage, parent=parent, owners=tuple(owners.get(lineage.resource.id, ())))

    return [attach(lineage) for lineage in lineages]
