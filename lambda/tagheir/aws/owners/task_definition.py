"""ECS task definitions, as FAMILY:REVISION. Each revision has its own tags."""

from collections.abc import Sequence

from tagheir.aws.calls import Bucket, Call
from tagheir.aws.gateway import Aws
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.owners.reading import one_by_one
from tagheir.aws.resources.ecs_task import ecs_tags
from tagheir.model import Owner, Resource
from tagheir.model.owner_types import DEFINITION

DESCRIBE = Call("ecs", "DescribeTaskDefinition", bucket=Bucket("ecs definitions", 20, 20))


def read(cache: OwnerCache, tasks: Sequence[Resource]) -> dict[str, list[Owner]]:
    return one_by_one(cache, DEFINITION, tasks, _arn, _describe)


def _arn(aws: Aws, name: str) -> str:
    return aws.arn("ecs", f"task-definition/{name}")


def _describe(aws: Aws, name: str) -> Owner:
    # Only the tags are kept: the same reply holds the containers' environment.
    reply = aws.call(DESCRIBE, taskDefinition=name, include=["TAGS"])
    return Owner(DEFINITION, name, ecs_tags(reply))
