"""Which resources the creator that an event names belongs to."""

from collections.abc import Iterable, Mapping

from tagheir.events.work import Hint
from tagheir.model import Resource, kinds

# Whatever is attached later than this after a launch was made by another call.
_LAUNCH_SECONDS = 30


def creators_among(hints: Iterable[Hint], found: Mapping[str, Resource]) -> dict[str, str]:
    """By id: each created resource, and the volumes and interfaces that its launch made."""
    created = [(found[h.resource.id], h) for h in hints if h.creator and h.resource.id in found]
    shared = {
        child.id: hint.creator or ""
        for instance, hint in created
        if instance.kind == kinds.INSTANCE
        for ref in instance.children
        if (child := found.get(ref.id)) and child.came_with_launch and child.id not in hint.reused
        if (child.active_since or 0) <= (instance.active_since or 0) + _LAUNCH_SECONDS
    }
    return shared | {resource.id: hint.creator or "" for resource, hint in created}
