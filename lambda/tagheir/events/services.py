"""Finds the resources and owners in the events of ECS, RDS, Lambda and CloudWatch Logs."""

from tagheir.events.cloudtrail import REQUEST, RESPONSE, Record, follow, ids_at, is_omitted, texts
from tagheir.events.work import Hint, SweepRequest, Work
from tagheir.model import Arn, Ref, kinds, owner_types
from tagheir.model.arn import partition_of
from tagheir.tags.marker import MARKER_KEY

# By the service and the type in an owner's ARN.
OWNERS = {
    ("ecs", "service"): owner_types.SERVICE,
    ("ecs", "task-definition"): owner_types.DEFINITION,
    ("ecs", "cluster"): owner_types.ECS_CLUSTER,
    ("lambda", "function"): owner_types.FUNCTION,
}


def named(text: str, *expected: str) -> list[Work]:
    return [Hint(ref)] if (ref := Ref.parse(text)) and ref.kind in expected else []


def database_created(record: Record, kind: str) -> list[Work]:
    field = "dBCluster" if kind == kinds.DB_CLUSTER else "dBInstance"
    # Older records have only the name.
    names = [name.lower() for name in texts(record, f"{RESPONSE}.{field}Identifier")]
    return ids_at(record, f"{RESPONSE}.{field}Arn") or _by_name(record, kind, names)


def log_group_created(record: Record) -> list[Work]:
    return _by_name(record, kinds.LOG_GROUP, texts(record, f"{REQUEST}.logGroupName"))


def _by_name(record: Record, kind: str, names: list[str]) -> list[Work]:
    """The ARN is only to look it up by."""
    row, regions = kinds.KINDS[kind], texts(record, "awsRegion")
    accounts = texts(record, "recipientAccountId") or texts(record, "userIdentity.accountId")
    if not (names and regions and accounts):
        return []
    start = f"arn:{partition_of(regions[0])}:{row.service}:{regions[0]}:{accounts[0]}"
    return named(f"{start}:{row.arn_prefix}{names[0]}", kind)


def database_tags_changed(record: Record) -> list[Work]:
    if is_omitted(record, REQUEST):
        return [SweepRequest()]
    # The rule drops the function's own calls; this drops those of `tagheir apply`.
    if MARKER_KEY in texts(record, f"{REQUEST}.tags.key"):
        return []
    refs = filter(None, map(Ref.parse, texts(record, f"{REQUEST}.resourceName")))
    databases = (ref for ref in refs if kinds.KINDS[ref.kind].service == "rds")
    return [work for ref in databases for work in follow(ref.kind, [ref.id])]


def owner_tags_changed(arn_text: str) -> list[Work]:
    if (arn := Arn.parse(arn_text)) is None:
        return []
    its_type, _, name = arn.resource.partition(":" if arn.service == "lambda" else "/")
    owner = OWNERS.get((arn.service, its_type))
    # A service's old form of ARN does not name its cluster. The next sweep follows that one.
    is_whole = owner != owner_types.SERVICE or "/" in name
    return follow(owner, [name]) if owner and is_whole else []
