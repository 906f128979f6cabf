"""Which resources the creator that an event names belongs to."""

from collections.abc import Iterable, Mapping

from tagheir.events.work import Hint
from tagheir.model import Resource, kinds
from tagheir.planner.plan import Creation

# Whatever is attached later than this after a launch was made by another call.
_LAUNCH_SECONDS = 30


def creations_among(hints: Iterable[Hint], found: Mapping[str, Resource]) -> dict[str, Creation]:
    """By id: each created resource, and the volumes and interfaces that its launch made."""
    own, shared = dict[str, Creation](), dict[str, Creation]()
    for hint in hints:
        if hint.creator and (resource := found.get(hint.resource.id)):
            own[resource.id] = creation = Creation(hint.creator, hint.wrote_creator)
            children = filter(
                None, (found.get(ref.id) for ref in resource.children if ref.id not in hint.reused)
            )
            shared |= {child.id: creation for child in children if _launched_with(child, resource)}
    return shared | own


def _launched_with(child: Resource, parent: Resource) -> bool:
    is_prompt = (child.active_since or 0) <= (parent.active_since or 0) + _LAUNCH_SECONDS
    return parent.kind == kinds.INSTANCE and child.came_with_launch and is_prompt
