"""A made-up kind of another service. test_recipe.py copies it to aws/resources/database.py."""

from tagheir.aws.calls import Call, Target
from tagheir.aws.gateway import tags_from
from tagheir.aws.resources.base import Page, tag_list
from tagheir.model import Ref, Resource

DESCRIBE = Call("rds", "DescribeDBInstances")
ADD_TAGS = Call("rds", "AddTagsToResource", Target.ADD_TAGS)
REMOVE_TAGS = Call("rds", "RemoveTagsFromResource", Target.REMOVE_TAGS)


def _database(aws, item):
    arn, source = item["DBInstanceArn"], item.get("ReadReplicaSourceDBInstanceIdentifier")
    return Resource(
        arn,
        "database",
        tags_from(item["TagList"]),
        aws.account,
        aws.region,
        parent=source and Ref("database", f"{arn.rpartition(':')[0]}:{source}"),
        lasting_id=item["DbiResourceId"],
        created_at=item["InstanceCreateTime"].timestamp(),
    )


class Databases:
    ids_per_call = 1

    @property
    def tagger(self):
        return self

    def page(self, aws, token, where=None):
        return Page([_database(aws, item) for item in aws.call(DESCRIBE)["DBInstances"]], None)

    def by_id(self, aws, ids):
        return [found for found in self.page(aws, None).resources if found.id in ids]

    def children_of(self, aws, parents, deep):
        sources = {parent.ref for parent in parents if parent.kind == "database"}
        everything = self.page(aws, None).resources if sources else []
        return [found for found in everything if found.parent in sources]

    def with_children_among(self, aws, ids):
        return None

    def put(self, aws, resources, tags):
        aws.call(ADD_TAGS, ResourceName=resources[0].id, Tags=tag_list(tags))

    def delete(self, aws, resources, tags):
        aws.call(REMOVE_TAGS, ResourceName=resources[0].id, TagKeys=sorted(tags))


API = Databases()
