"""Resources that have been put off, grouped so that those which can share calls go together."""

import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from tagheir.model import Lineage, Ref
from tagheir.model.kinds import KINDS
from tagheir.model.owner_types import OWNER_TYPES
from tagheir.planner import Plan

# As many writes as can be made without waiting for the rate limit, and so while they are fresh.
GROUPS_PER_ROUND = 25
_HASH_LENGTH = 5
MAX_STALLS = 5
_STALL = "!"


@dataclass
class Backlog:
    """A group's name is a hash of its resources' owners, then one of the write that they need.

    It ends in one `!` for each round that it has stalled in. So that count travels in a sweep's
    message, with the names.
    """

    groups: dict[str, list[Ref]] = field(default_factory=dict)

    def __len__(self) -> int:
        return sum(map(len, self.groups.values()))

    def add(self, item: Plan | Lineage) -> None:
        self.groups.setdefault(_group_name(item), []).append(item.resource.ref)

    def has_write_like(self, plan: Plan) -> bool:
        return bool(self.groups) and _group_name(plan) in self.groups

    def take(self) -> "Backlog":
        """Removes and returns a round's worth.

        The owners with the most waiting go first. The others may gain more from later pages.
        """
        waiting: Counter[str] = Counter()
        for name, refs in self.groups.items():
            waiting[name[:_HASH_LENGTH]] += len(refs)
        names = sorted(self.groups, key=lambda name: (-waiting[name[:_HASH_LENGTH]], name))
        # The share of a round that is still free.
        taken, room = Backlog(), 1.0
        for name in names[:GROUPS_PER_ROUND]:
            refs = self.groups[name]
            size = min(KINDS[ref.kind].round_size for ref in refs)
            if taken and len(refs) > round(room * size):
                break
            taken.groups[name], self.groups[name] = refs[:size], refs[size:]
            room -= len(taken.groups[name]) / size
        self.groups = {name: refs for name, refs in self.groups.items() if refs}
        return taken

    def put_back(self, taken: "Backlog", again: Mapping[Ref, Plan | Lineage | None]) -> list[Ref]:
        """Takes some of a round's resources back, and returns those that have stalled too often.

        `again` has the latest that is known of each. If it has all of them, the round has stalled.
        """
        has_stalled, given_up = again.keys() >= set(taken.refs), []
        names = {ref: name for name, refs in taken.groups.items() for ref in refs if ref in again}
        for ref, name in names.items():
            if (stalls := name.count(_STALL) + has_stalled) >= MAX_STALLS:
                given_up.append(ref)
                continue
            name = _group_name(item) if (item := again[ref]) else name.rstrip(_STALL)
            self.groups.setdefault(name + _STALL * stalls, []).append(ref)
        return given_up

    @property
    def refs(self) -> list[Ref]:
        return [ref for refs in self.groups.values() for ref in refs]


def _group_name(item: Plan | Lineage) -> str:
    lineage = item.lineage if isinstance(item, Plan) else item
    top = list(lineage.upwards())[-1].resource
    owners = [
        OWNER_TYPES[name].name_for(top)
        for name in sorted(OWNER_TYPES)
        if OWNER_TYPES[name].by_default
    ]
    return _hash(owners) + (write_signature(item) if isinstance(item, Plan) else "")


def write_signature(plan: Plan) -> str:
    return _hash((sorted(plan.put.items()), sorted(plan.delete.items())))


def _hash(value: object) -> str:
    """The same in every process. A collision only makes a round a little larger."""
    return f"{zlib.crc32(ascii(value).encode()):08x}"[:_HASH_LENGTH]
