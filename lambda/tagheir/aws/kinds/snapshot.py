from typing import Any

from tagheir import kinds
from tagheir.aws import calls
from tagheir.aws.gateway import tags_from
from tagheir.aws.kinds.base import PAGE_SIZE, Ec2Kind, Link, id_of_kind, latest
from tagheir.model import Resource

# What a copied snapshot has in place of a volume.
_NO_VOLUME = "vol-ffffffff"


def parse_reply(reply: dict[str, Any]) -> list[Resource]:
    return [_snapshot(item) for item in reply.get("Snapshots", [])]


def _snapshot(item: dict[str, Any]) -> Resource:
    volume_id = id_of_kind(item.get("VolumeId"), kinds.VOLUME)
    return Resource(
        id=item["SnapshotId"],
        kind=kinds.SNAPSHOT,
        tags=tags_from(item.get("Tags")),
        parent_id=None if volume_id == _NO_VOLUME else volume_id,
        active_since=latest(item.get("StartTime")),
    )


API = Ec2Kind(
    calls.DESCRIBE_SNAPSHOTS,
    "snapshot-id",
    parse_reply,
    links=(Link(kinds.VOLUME, "volume-id", deep_only=True),),
    # Without an owner EC2 lists every public snapshot too.
    parameters={"MaxResults": PAGE_SIZE, "OwnerIds": ["self"]},
)
