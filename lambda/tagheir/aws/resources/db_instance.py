"""RDS instances, and the members of Aurora clusters."""

from tagheir.aws import databases
from tagheir.aws.databases import Databases, Item, ref_named
from tagheir.aws.gateway import Aws, tags_from
from tagheir.aws.resources.base import latest, present
from tagheir.model import Resource
from tagheir.model.kinds import DB_CLUSTER, DB_INSTANCE

DESCRIBE = databases.DESCRIBE_INSTANCES
ADD_TAGS, REMOVE_TAGS = databases.ADD_TAGS, databases.REMOVE_TAGS


def _instance(aws: Aws, item: Item) -> Resource:
    # It has no time until it has been created.
    created = latest(item.get("InstanceCreateTime"))
    names = (n for n in item.get("ReadReplicaDBInstanceIdentifiers", ()) if ":" not in n)
    where = {
        "zone": item.get("AvailabilityZone"),
        "vpc": item.get("DBSubnetGroup", {}).get("VpcId"),
    }
    return Resource(
        item["DBInstanceArn"],
        DB_INSTANCE,
        tags_from(item.get("TagList")),
        aws.account,
        aws.region,
        parent=ref_named(aws, DB_CLUSTER, item.get("DBClusterIdentifier"))
        or ref_named(aws, DB_INSTANCE, item.get("ReadReplicaSourceDBInstanceIdentifier"))
        or ref_named(aws, DB_CLUSTER, item.get("ReadReplicaSourceDBClusterIdentifier")),
        children=tuple(filter(None, (ref_named(aws, DB_INSTANCE, name) for name in names))),
        active_since=created,
        created_at=created,
        lasting_id=item.get("DbiResourceId"),
        attributes=present({**where, "db-cluster": item.get("DBClusterIdentifier")}),
        size_gib=item.get("AllocatedStorage") or 0,
        # Its tags go before it does.
        ended=item.get("DBInstanceStatus") == "deleting",
    )


API = Databases(DESCRIBE, "DBInstances", "db-instance-id", _instance)
