"""Lists an account, or all that inherits from some owners, a page at a time.

A walk goes through stages, each named for the kind that it lists. Over a whole walk, each wanted
resource in scope comes once.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from tagheir.aws import inventory
from tagheir.aws.gateway import Aws
from tagheir.aws.inventory import Failures
from tagheir.aws.linking import linked
from tagheir.aws.memory import Memory
from tagheir.aws.resources import api_for
from tagheir.aws.resources.base import MAX_FILTER_VALUES, Filter
from tagheir.model import Lineage, Resource, kinds
from tagheir.model.owner_types import OWNER_TYPES
from tagheir.model.selection import Denied, Scope

# Small replies are gathered into a page of about this many resources, children included. More
# would share writes better, but could not be read and written while they are still fresh.
PAGE_RESOURCES = 1500
# An instance can have hundreds of snapshots, and does not say how many.
_PAGE_WITH_SNAPSHOTS = 300
# Under a filter most replies are empty. This bounds the time that one page takes.
_MAX_REPLIES = 20


@dataclass(frozen=True)
class Position:
    """The next page to read. With no stage, that is the first page of the first stage."""

    stage: str | None = None
    token: str | None = None
    # How many of the scope's names this stage is through with.
    names_done: int = 0


class Walk:
    def __init__(
        self,
        aws: Aws,
        wanted: Collection[str],
        scope: Scope | None,
        memory: Memory,
        listed: Collection[str],
    ) -> None:
        self._listed = listed
        self._aws, self._wanted, self._scope, self._memory = aws, wanted, scope, memory
        self._by_id = scope is not None and scope.is_of_resources
        self._tag = OWNER_TYPES[scope.owner].scope_tag if scope and not self._by_id else None
        self.stages = stages(wanted)
        if scope and (self._by_id or self._tag):
            roots = [scope.owner] if self._by_id else OWNER_TYPES[scope.owner].owns
            self.stages = kinds.in_order(kinds.with_ancestors(wanted, listed).intersection(roots))

    def pages(self, denied: Denied | None) -> Iterator[list[Lineage]]:
        """The whole walk. Any failure raises, except those that `denied` is there to take."""
        position = self.resume(Position())
        while position:
            kind, failures = position.stage or "", Failures()
            lineages, position = self.read_page(position, failures)
            for error in failures.of_kinds.values():
                raise error
            for container, error in failures.of_containers.items():
                if denied is None:
                    raise error
                denied.setdefault(kind, {})[container] = str(error)
            yield lineages

    def resume(self, position: Position) -> Position | None:
        """The same position, or if that has no stage of this walk's, the first."""
        if position.stage in self.stages:
            return position
        return Position(self.stages[0]) if self.stages else None

    def after_stage(self, position: Position) -> Position | None:
        later = self.stages[self.stages.index(position.stage or "") + 1 :]
        return Position(later[0]) if later else None

    def read_page(
        self, position: Position, failures: Failures
    ) -> tuple[list[Lineage], Position | None]:
        """One page, and where the next is. `failures` is for the parts that it can do without."""
        aws, wanted, stage = self._aws, self._wanted, position.stage or ""
        is_narrow = bool(self._by_id or self._tag)
        size = _PAGE_WITH_SNAPSHOTS if is_narrow and kinds.SNAPSHOT in wanted else PAGE_RESOURCES
        resources, following = self._gather(position, size, failures)
        if self._scope and self._tag:
            # An API without filters lists them all.
            row, names = OWNER_TYPES[self._scope.owner], self._scope.name_set
            resources = [resource for resource in resources if row.name_for(resource) in names]
        if is_narrow:
            resources = inventory.with_children(aws, resources, wanted, failures, self._listed)
        elif stage == kinds.INSTANCE:
            ids = {resource.id for resource in resources}
            # A Multi-Attach volume belongs to the page that has its parent.
            family = inventory.with_children(aws, resources, wanted, failures)
            resources = [member for member in family if member.id in ids or member.parent_id in ids]
        elif kinds.KINDS[stage].read_with_instance:
            resources = [member for member in resources if not member.attached_to]
        lineages = linked(aws, resources, wanted, self._listed, memory=self._memory)
        if self._scope is None:
            return lineages, following
        # If a volume and its instance both name the owner, only the instance's stage takes it.
        members = zip(lineages, map(self._scope.member_of, lineages), strict=True)
        return [
            lineage
            for lineage, member in members
            if member and (not self._tag or member.resource.kind == stage)
        ], following

    def _gather(
        self, start: Position, size: int, failures: Failures
    ) -> tuple[list[Resource], Position | None]:
        resources: list[Resource] = []
        position: Position | None = start
        for _ in range(_MAX_REPLIES):
            reply, position = self._one_reply(position or start, failures)
            resources += reply
            # Other kinds come a thousand to a reply, which is page enough.
            is_gathering = position and position.stage == start.stage == kinds.INSTANCE
            if not is_gathering or sum(1 + len(r.children) for r in resources) >= size:
                break
        return resources, position

    def _one_reply(
        self, position: Position, failures: Failures
    ) -> tuple[list[Resource], Position | None]:
        api = api_for(position.stage or "")
        names = self._scope.names if self._scope and (self._by_id or self._tag) else ()
        done = position.names_done + MAX_FILTER_VALUES
        some, token = names[position.names_done : done], None
        if names and not some:
            resources = []
        elif self._by_id:
            resources = api.by_id(self._aws, some)
        else:
            where = Filter(f"tag:{self._tag}", some) if some else None
            page = api.page(self._aws, position.token, where)
            resources, token = page.resources, page.next_token
            failures.of_containers.update(page.denied)
        if token:
            return resources, replace(position, token=token)
        if done < len(names):
            return resources, Position(position.stage, None, done)
        return resources, self.after_stage(position)


def stages(wanted: Collection[str]) -> list[str]:
    """The stages of a walk of the whole account."""
    needs_instances = any(kinds.KINDS[kind].read_with_instance for kind in wanted)
    return kinds.in_order([*wanted, kinds.INSTANCE] if needs_instances else wanted)
