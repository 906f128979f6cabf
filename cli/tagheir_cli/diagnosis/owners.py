"""The one owner that a resource is listed under."""

from tagheir.model import kinds, naming, owner_types
from tagheir.planner import Plan
from tagheir.tags import conventions

NO_OWNER = "no owner"


def _is_its_own_owner(kind: str) -> bool:
    """Whether somebody would tag it directly, as they would an instance and not a loose volume."""
    row = kinds.KINDS[kind]
    has_heirs = any(link.parent == kind for link in kinds.EVERY_LINK)
    return row.lists_children or row.is_opt_in or (has_heirs and not row.needs_parent)


def owner_of(plan: Plan) -> str:
    line = [up.resource for up in plan.lineage.upwards()]
    top = line[-1]
    cluster = owner_types.nearest_cluster(plan.lineage)
    candidates = {
        "nodepool": naming.nodepool_name(top),
        owner_types.NODEGROUP: top.tags.get(naming.NODEGROUP_TAG),
        owner_types.ASG: top.tags.get(naming.GROUP_TAG),
        owner_types.CLUSTER: cluster,
        owner_types.LAUNCH_TEMPLATE: top.tags.get(naming.TEMPLATE_TAG),
        top.kind: top.id if _is_its_own_owner(top.kind) else None,
    }
    if any(map(conventions.is_persistent_volume, line)):
        candidates = {owner_types.CLUSTER: cluster}
    return next((f"{kind} {name}" for kind, name in candidates.items() if name), NO_OWNER)
