"""Classic and v2 load balancers: two APIs that differ mostly in how they name things."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tagheir import kinds
from tagheir.aws import calls
from tagheir.aws.calls import Call
from tagheir.aws.errors import AwsError, Fault
from tagheir.aws.gateway import Aws, chunks, tags_from
from tagheir.aws.kinds.base import Page, latest, tag_list
from tagheir.model import Resource, Tags

_PREFIX = "loadbalancer/"
_TAG_READS_PER_CALL = 20


@dataclass(frozen=True)
class _Generation:
    describe: Call
    describe_tags: Call
    list_key: str
    # The field that identifies a balancer in a listing, and among tag descriptions.
    handle_key: str
    tagged_key: str

    def read(self, aws: Aws, ids: Sequence[str] | None) -> list[Resource]:
        # Listing all of them takes one call for 400, and cannot fail on one that is missing.
        listed = aws.items(self.describe, self.list_key, ("NextMarker", "Marker"), PageSize=400)
        items = {item[self.handle_key]: item for item in listed}
        handles = [handle for handle in items if ids is None or _id_for(handle) in ids]
        return [
            Resource(
                id=_id_for(entry[self.tagged_key]),
                kind=kinds.LOAD_BALANCER,
                tags=tags_from(entry.get("Tags")),
                active_since=latest(items[entry[self.tagged_key]].get("CreatedTime")),
                arn=entry.get("ResourceArn"),
            )
            for some in chunks(handles, _TAG_READS_PER_CALL)
            for entry in self._tags(aws, some)
        ]

    def _tags(self, aws: Aws, handles: list[str]) -> list[dict[str, Any]]:
        try:
            reply = aws.call(self.describe_tags, **{f"{self.tagged_key}s": handles})
        except AwsError as error:
            if error.fault is not Fault.NOT_FOUND:
                raise
            # One was deleted after it was listed, which fails the call for all of them.
            others = handles if len(handles) > 1 else []
            return [entry for handle in others for entry in self._tags(aws, [handle])]
        return list(reply.get("TagDescriptions", []))


_CLASSIC = _Generation(
    calls.DESCRIBE_CLASSIC_BALANCERS,
    calls.DESCRIBE_CLASSIC_TAGS,
    "LoadBalancerDescriptions",
    "LoadBalancerName",
    "LoadBalancerName",
)
_V2 = _Generation(
    calls.DESCRIBE_BALANCERS,
    calls.DESCRIBE_BALANCER_TAGS,
    "LoadBalancers",
    "LoadBalancerArn",
    "ResourceArn",
)


def _id_for(handle: str) -> str:
    return kinds.id_from_arn(handle) if handle.startswith("arn:") else _PREFIX + handle


class LoadBalancers:
    # Both APIs take a list, and refuse one of more than one.
    ids_per_call = 1

    @property
    def tagger(self) -> "LoadBalancers":
        return self

    def by_id(self, aws: Aws, ids: Sequence[str]) -> list[Resource]:
        generations = dict.fromkeys(_CLASSIC if i.count("/") == 1 else _V2 for i in ids)
        return [balancer for generation in generations for balancer in generation.read(aws, ids)]

    def page(self, aws: Aws, token: str | None) -> Page:
        return Page([*_CLASSIC.read(aws, None), *_V2.read(aws, None)], None)

    def children_of(self, aws: Aws, parents: Sequence[Resource], deep: bool) -> list[Resource]:
        return []

    def put(self, aws: Aws, resources: Sequence[Resource], tags: Tags) -> None:
        (balancer,) = resources
        call = calls.ADD_BALANCER_TAGS if balancer.arn else calls.ADD_CLASSIC_TAGS
        aws.call(call, **_naming(balancer), Tags=tag_list(tags))

    def delete(self, aws: Aws, resources: Sequence[Resource], tags: Tags) -> None:
        # Unlike EC2, ELB cannot make a removal depend on the value.
        (balancer,) = resources
        if balancer.arn:
            aws.call(calls.REMOVE_BALANCER_TAGS, **_naming(balancer), TagKeys=sorted(tags))
        else:
            keys = [{"Key": key} for key in sorted(tags)]
            aws.call(calls.REMOVE_CLASSIC_TAGS, **_naming(balancer), Tags=keys)


def _naming(balancer: Resource) -> dict[str, list[str]]:
    if balancer.arn:
        return {"ResourceArns": [balancer.arn]}
    return {"LoadBalancerNames": [balancer.id.removeprefix(_PREFIX)]}


API = LoadBalancers()
