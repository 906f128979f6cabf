"""Reads resources together with what is attached to them, and links each to its parents."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir.aws.memory import Memory
from tagheir.aws.resources import api_for
from tagheir.model import Absence, Gap, Lineage, Ref, Resource, kinds

# The kinds that could not be read, and why. A function that is given one of these fills it in and
# goes on with the other kinds. Without one, it raises.
Failures = dict[str, AwsError]


def by_ref(aws: Aws, refs: Iterable[Ref], failures: Failures | None = None) -> list[Resource]:
    """Those of the resources that AWS shows."""
    ids = defaultdict(set)
    for ref in refs:
        ids[ref.kind].add(ref.id)
    found = []
    for kind in kinds.in_order(ids):
        with _noting(failures, kind):
            found += api_for(kind).by_id(aws, sorted(ids[kind]))
    return found


def with_children(
    aws: Aws,
    roots: Sequence[Resource],
    wanted: Collection[str],
    deep: bool = False,
    failures: Failures | None = None,
) -> list[Resource]:
    """The roots and what is attached to them; with `deep`, all that inherits from them."""
    found = {root.id: root for root in roots}
    # Snapshots are reached through volumes, whether or not those are wanted.
    through = {parent for kind in wanted for parent in kinds.KINDS[kind].parents} if deep else ()
    for kind in kinds.parents_first({*wanted, *through}):
        parents = [resource for resource in found.values() if not resource.ended]
        with _noting(failures, kind):
            found |= {child.id: child for child in api_for(kind).children_of(aws, parents, deep)}
    return list(found.values())


@contextmanager
def _noting(failures: Failures | None, kind: str) -> Iterator[None]:
    try:
        yield
    except AwsError as error:
        if failures is None:
            raise
        failures[kind] = error


def linked(
    aws: Aws,
    resources: Sequence[Resource],
    wanted: Collection[str],
    just_made: bool = False,
    memory: Memory | None = None,
) -> list[Lineage]:
    """The wanted resources, each linked to its parents, which are read if they are not given.

    Other accounts' resources are left out: a shared VPC's owner sees them, and cannot tag them.
    With `just_made`, an instance that EC2 does not show is taken to be late rather than gone.
    With a `memory`, parents that were read earlier will do, and their lineages say so.
    """
    subjects = [
        r for r in resources if r.kind in wanted and not r.ended and r.account == aws.account
    ]
    parents = _Parents(aws, resources, memory)
    parents.read_above(subjects)

    def link(resource: Resource) -> Lineage:
        if (ref := resource.parent) is None:
            return Lineage(resource)
        parent, above = parents.known.get(ref), Gap(Absence.GONE, f"{ref.id} no longer exists")
        if ref not in parents.known:
            above = parents.failures[ref.kind].as_gap(f"its {ref.kind}")
        elif parent is None:
            if resource.attached_to or (just_made and ref.kind == kinds.INSTANCE):
                above = Gap(Absence.NOT_YET, f"EC2 does not show {ref.id} yet")
        elif parent.account != aws.account:
            above = Gap(Absence.GONE, f"{ref.id} is another account's")
        elif not parent.ended:
            return Lineage(resource, link(parent), parent_remembered=ref in parents.remembered)
        return Lineage(resource, above, parent_remembered=ref in parents.remembered)

    return [link(resource) for resource in subjects]


class _Parents:
    """Finds the parents of some resources, and theirs in turn."""

    def __init__(self, aws: Aws, given: Iterable[Resource], memory: Memory | None) -> None:
        self._aws = aws
        self._earlier = memory.earlier if memory else {}
        # None for one that AWS does not show. One that could not be read is left out.
        self.known: dict[Ref, Resource | None] = {resource.ref: resource for resource in given}
        self.remembered: set[Ref] = set()
        self.failures: Failures = {}

    def read_above(self, level: Sequence[Resource]) -> None:
        while refs := {resource.parent for resource in level if resource.parent}:
            remembered = {ref for ref in refs - self.known.keys() if ref in self._earlier}
            self.known |= {ref: self._earlier[ref] for ref in remembered}
            self.remembered |= remembered
            asked = [ref for ref in refs if ref not in self.known and ref.kind not in self.failures]
            found = {parent.ref: parent for parent in by_ref(self._aws, asked, self.failures)}
            read = {ref: found.get(ref) for ref in asked if ref.kind not in self.failures}
            self.known |= read
            self._earlier.update(read)
            level = list(filter(None, map(self.known.get, refs)))
