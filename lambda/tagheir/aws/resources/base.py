"""What a kind of resource must provide, and the implementation that EC2's kinds share."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from tagheir.aws import calls
from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws, chunks
from tagheir.model import Resource, Tags

# AWS counts the values of all of a call's filters together.
MAX_FILTER_VALUES = 200
PAGE_SIZE = 1000


class Page(NamedTuple):
    resources: list[Resource]
    next_token: str | None


class Filter(NamedTuple):
    name: str
    values: Sequence[str]


class Tagger(Protocol):
    """Resources that share a tagger can share a call."""

    @property
    def ids_per_call(self) -> int: ...

    def put(self, aws: Aws, resources: Sequence[Resource], tags: Tags) -> None: ...

    def delete(self, aws: Aws, resources: Sequence[Resource], tags: Tags) -> None: ...


class KindApi(Protocol):
    """Reads and tags one kind of resource."""

    @property
    def tagger(self) -> Tagger: ...

    def by_id(self, aws: Aws, ids: Sequence[str]) -> list[Resource]:
        """Those of the ids that AWS shows. A missing one is no error."""

    def page(self, aws: Aws, token: str | None, where: Filter | None = None) -> Page:
        """One page of all of this kind. An API that has no filters may ignore `where`."""

    def children_of(self, aws: Aws, parents: Sequence[Resource], deep: bool) -> list[Resource]:
        """What is attached to the parents, and with `deep` all else that inherits from them."""


def tag_list(tags: Tags) -> list[dict[str, str]]:
    return [{"Key": key, "Value": value} for key, value in sorted(tags.items())]


class Ec2Tagger:
    ids_per_call = 1000

    def put(self, aws: Aws, resources: Sequence[Resource], tags: Tags) -> None:
        aws.call(calls.CREATE_TAGS, Resources=[r.id for r in resources], Tags=tag_list(tags))

    def delete(self, aws: Aws, resources: Sequence[Resource], tags: Tags) -> None:
        # With the value given, a tag that somebody has just edited is not deleted.
        aws.call(calls.DELETE_TAGS, Resources=[r.id for r in resources], Tags=tag_list(tags))


@dataclass(frozen=True)
class Link:
    """A filter that finds a parent's children."""

    parent_kind: str
    filter_name: str
    # The filter's value for a parent, or None if it cannot have such children.
    value: Callable[[Resource], str | None] = lambda parent: parent.id
    deep_only: bool = False


_EC2_TAGGER = Ec2Tagger()


@dataclass(frozen=True)
class Ec2Kind:
    """The `KindApi` of a kind that EC2 describes."""

    call: Call
    id_filter: str
    # Takes the reply, and the account and Region that it came from.
    parse_reply: Callable[[Any, str, str], Iterable[Resource]]
    links: tuple[Link, ...] = ()
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"MaxResults": PAGE_SIZE})
    # A few of EC2's calls spell it `Filter`.
    filters_parameter: str = "Filters"
    tagger: Tagger = _EC2_TAGGER

    def by_id(self, aws: Aws, ids: Sequence[str]) -> list[Resource]:
        # As a filter, because one missing id in the list of ids would fail the whole call.
        return self._where(aws, self.id_filter, ids)

    def page(self, aws: Aws, token: str | None, where: Filter | None = None) -> Page:
        parameters = dict(self.parameters)
        if where:
            parameters[self.filters_parameter] = [
                {"Name": where.name, "Values": [*map(_literal, where.values)]}
            ]
        if token:
            parameters["NextToken"] = token
        reply = aws.call(self.call, **parameters)
        return Page(
            list(self.parse_reply(reply, aws.account, aws.region)), reply.get("NextToken") or None
        )

    def children_of(self, aws: Aws, parents: Sequence[Resource], deep: bool) -> list[Resource]:
        found = []
        for link in self.links:
            if deep or not link.deep_only:
                values = [link.value(p) for p in parents if p.kind == link.parent_kind]
                found += self._where(aws, link.filter_name, [value for value in values if value])
        return found

    def _where(self, aws: Aws, name: str, values: Sequence[str]) -> list[Resource]:
        found: list[Resource] = []
        for some in chunks(values, MAX_FILTER_VALUES):
            token = None
            while True:
                resources, token = self.page(aws, token, Filter(name, some))
                found += resources
                if not token:
                    break
        return found


# Without this, lists and filters leave out what EKS Auto Mode and its like manage.
WITH_MANAGED = {"MaxResults": PAGE_SIZE, "IncludeManagedResources": True}


def _literal(value: str) -> str:
    """A group may have * or ? in its name, which a filter would take for wildcards."""
    escaped = re.sub(r"[\\*?]", r"\\\g<0>", value)
    # Past the limit a prefix has to do; callers check what comes back.
    return escaped if len(escaped) <= 255 else escaped[:254].rstrip("\\") + "*"


def latest(*moments: datetime | None) -> float | None:
    return max((moment.timestamp() for moment in moments if moment), default=None)


def present(values: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}
