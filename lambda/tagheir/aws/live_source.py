"""Lineages read from AWS."""

from collections.abc import Collection, Iterator, Sequence

from tagheir.aws import inventory
from tagheir.aws.gateway import Aws
from tagheir.aws.linking import linked
from tagheir.aws.memory import Memory
from tagheir.aws.owners import with_owners
from tagheir.aws.owners.cache import NO_ACCESS, OwnerAccess, OwnerCache
from tagheir.aws.walk import Walk
from tagheir.model import Lineage
from tagheir.model.selection import Denied, NotFound, NotOurs, Selection


class LiveSource:
    """A `LineageSource` over one account and Region. It reads each owner and parent once."""

    def __init__(self, aws: Aws, access: OwnerAccess = NO_ACCESS) -> None:
        self._aws = aws
        self._owners = OwnerCache(aws, access, is_for_preview=True)
        self._parents = Memory()

    def lineages(
        self, selection: Selection, denied: Denied | None = None
    ) -> Iterator[list[Lineage]]:
        for page in self._pages(selection, denied):
            chosen = [lineage for lineage in page if selection.in_scope(lineage)]
            yield self.with_owners(chosen, selection.owner_types)

    def with_owners(self, lineages: Sequence[Lineage], types: Collection[str]) -> list[Lineage]:
        return with_owners(self._owners, lineages, types)

    def _pages(self, selection: Selection, denied: Denied | None) -> Iterator[list[Lineage]]:
        aws, wanted, listed = self._aws, selection.kinds, selection.listed
        if selection.refs:
            found = inventory.by_ref(aws, selection.refs)
            if missing := set(selection.refs) - {r.ref for r in found if not r.ended}:
                raise NotFound(missing)
            if foreign := [r for r in found if r.account != aws.account]:
                raise NotOurs(foreign[0])
            if selection.with_heirs:
                found = inventory.with_children(aws, found, wanted, heirs_under=listed)
            yield linked(aws, found, wanted, listed)
        else:
            scope = next(iter(selection.scopes), None)
            yield from Walk(aws, wanted, scope, self._parents, listed).pages(denied)
