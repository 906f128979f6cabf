"""What RDS's instances and clusters share. DocumentDB's and Neptune's are among them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tagheir.aws.calls import Bucket, Call, Target
from tagheir.aws.gateway import Aws, chunks
from tagheir.aws.resources.base import Filter, OneAtATime, Page, tag_list
from tagheir.model import Ref, Resource, Tags
from tagheir.model.kinds import KINDS

# AWS publishes no rate for these, so they get the lowest that it does publish for tags.
_READS, _WRITES = Bucket("rds reads", 20, 5), Bucket("rds tags", 10, 5)

DESCRIBE_INSTANCES = Call("rds", "DescribeDBInstances", bucket=_READS)
DESCRIBE_CLUSTERS = Call("rds", "DescribeDBClusters", bucket=_READS)
ADD_TAGS = Call("rds", "AddTagsToResource", Target.ADD_TAGS, _WRITES)
REMOVE_TAGS = Call("rds", "RemoveTagsFromResource", Target.REMOVE_TAGS, _WRITES)

_PER_CALL = 100

Item = Mapping[str, Any]


def ref_named(aws: Aws, kind: str, name: str | None) -> Ref | None:
    """RDS links by name, or by ARN to another Region."""
    if not name:
        return None
    own = aws.arn("rds", KINDS[kind].arn_prefix + name.lower())
    return Ref.checked(kind, name if name.startswith("arn:") else own)


@dataclass(frozen=True)
class Databases(OneAtATime):
    call: Call
    key: str
    id_filter: str
    parse: Callable[[Aws, Item], Resource]

    def by_id(self, aws: Aws, ids: Sequence[str]) -> list[Resource]:
        return list(self.where(aws, self.id_filter, ids))

    def where(self, aws: Aws, name: str, values: Sequence[str]) -> Iterator[Resource]:
        """Unlike an identifier, a filter does not mind a name that nothing has."""
        for some in chunks(values, _PER_CALL):
            request = {"Filters": [{"Name": name, "Values": some}], "MaxRecords": _PER_CALL}
            for item in aws.items(self.call, self.key, ("Marker", "Marker"), **request):
                yield self.parse(aws, item)

    def page(self, aws: Aws, token: str | None, where: Filter | None = None) -> Page:
        reply = aws.call(self.call, MaxRecords=_PER_CALL, **({"Marker": token} if token else {}))
        return Page([self.parse(aws, item) for item in reply[self.key]], reply.get("Marker"))

    def put(self, aws: Aws, resources: Sequence[Resource], tags: Tags) -> None:
        aws.call(ADD_TAGS, ResourceName=resources[0].id, Tags=tag_list(tags))

    def delete(self, aws: Aws, resources: Sequence[Resource], tags: Tags) -> None:
        aws.call(REMOVE_TAGS, ResourceName=resources[0].id, TagKeys=sorted(tags))
