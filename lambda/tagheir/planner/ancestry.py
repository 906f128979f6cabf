"""Which owners apply to a resource, and what is unknown about them."""

from collections.abc import Callable
from dataclasses import dataclass

from tagheir import conventions, kinds, marker
from tagheir.model import Absence, Gap, Lineage, Origin, Owner, Resource

_UNATTACHED = Gap(Absence.GONE, "it has no owner now, and any former owner's tags are unknown")
_LEFT_GROUP = Gap(Absence.GONE, "the instance has left its group, whose tags are unknown now")


@dataclass(frozen=True)
class Ancestry:
    # The resource, then its parents. A persistent volume ends the line: it moves between nodes.
    line: tuple[Lineage, ...]
    # What is unknown beyond the end of the line.
    gap: Gap | None
    # The topmost member of the nearest cluster named. This does look past a persistent volume.
    in_cluster: Lineage | None
    cluster_gap: Gap | None

    @property
    def resource(self) -> Resource:
        return self.line[0].resource

    @property
    def instance(self) -> Resource | None:
        top = self.line[-1].resource
        return top if top.kind == kinds.INSTANCE else None

    @property
    def cluster(self) -> str | None:
        return conventions.cluster_name(self.in_cluster.resource) if self.in_cluster else None

    def owners(self, owner_type: str, as_parent: Callable[[Lineage], Owner]) -> list[Owner]:
        """The owners of one type. `as_parent` gives what a parent offers."""
        if owner_type == kinds.PARENT:
            found = [as_parent(up) for up in self.line[1:]]
        else:
            found = self.read(owner_type)
        gap = self.cluster_gap if owner_type == kinds.CLUSTER else self.gap
        return [*found, Owner(owner_type, "", gap=gap)] if gap else found

    def read(self, owner_type: str) -> list[Owner]:
        """The owners of one type that were looked up for the line."""
        holder = self.in_cluster if owner_type == kinds.CLUSTER else self.line[-1]
        owners = [owner for owner in holder.owners if owner.type == owner_type] if holder else []
        order = [*(lineage.resource.kind for lineage in self.line), None]
        return [owner for kind in order for owner in owners if owner.only_for == kind]


def ancestry_of(lineage: Lineage) -> Ancestry:
    chain = list(lineage.upwards())
    named = [(name, up) for up in chain if (name := conventions.cluster_name(up.resource))]
    in_cluster = dict(named)[named[0][0]] if named else None
    beyond = _beyond(chain[-1])
    for length, up in enumerate(chain, start=1):
        if conventions.is_persistent_volume(up.resource):
            cluster_gap = None if in_cluster else beyond or _UNATTACHED
            return Ancestry(tuple(chain[:length]), None, in_cluster, cluster_gap)
    return Ancestry(tuple(chain), beyond, in_cluster, None if in_cluster else beyond)


def _beyond(top: Lineage) -> Gap | None:
    if isinstance(top.parent, Gap):
        return top.parent
    resource = top.resource
    if kinds.KINDS[resource.kind].parents:
        return _UNATTACHED
    if lost := lost_owner(resource):
        return _LEFT_GROUP if lost is Origin.GROUP else _UNATTACHED
    return None


def lost_owner(resource: Resource) -> Origin | None:
    """Most instances without an owner never had one. Only the marker shows that one did."""
    if kinds.KINDS[resource.kind].parents or conventions.GROUP_TAG in resource.tags:
        return None
    origins = marker.origins(resource.tags)
    if Origin.GROUP in origins:
        return Origin.GROUP
    orphaned = Origin.OWNER in origins and not conventions.names_an_owner(resource)
    return Origin.OWNER if orphaned else None
