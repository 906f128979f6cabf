"""Lineages read from AWS."""

from collections.abc import Collection, Iterator

from tagheir.aws import inventory, walk
from tagheir.aws.gateway import Aws, chunks
from tagheir.aws.owners import with_owners
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.resources.base import MAX_FILTER_VALUES
from tagheir.model import Lineage
from tagheir.model.selection import NotFound, Scope, Selection


class LiveSource:
    """A `LineageSource` over one account and Region. It reads each owner once."""

    def __init__(self, aws: Aws, clusters: Collection[str] = ()) -> None:
        self._aws = aws
        self._owners = OwnerCache(aws, clusters)

    @property
    def region(self) -> str:
        return self._aws.region

    def lineages(self, selection: Selection) -> Iterator[list[Lineage]]:
        for page in self._pages(selection):
            chosen = [lineage for lineage in page if selection.in_scope(lineage)]
            yield with_owners(self._owners, chosen, selection.owner_types)

    def _pages(self, selection: Selection) -> Iterator[list[Lineage]]:
        aws, wanted = self._aws, selection.kinds
        if selection.refs:
            found = inventory.by_ref(aws, selection.refs)
            if missing := set(selection.refs) - {r.ref for r in found if not r.ended}:
                raise NotFound(missing)
            if selection.with_heirs:
                found = inventory.with_children(aws, found, wanted, deep=True)
            yield inventory.linked(aws, found, wanted)
        elif selection.scopes:
            scope = selection.scopes[0]
            for names in chunks(sorted(set(scope.names)), MAX_FILTER_VALUES):
                yield from walk.walk(aws, wanted, Scope(scope.owner, tuple(names)))
        else:
            yield from walk.walk(aws, wanted)
