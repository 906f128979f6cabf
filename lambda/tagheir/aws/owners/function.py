"""Lambda functions, as the owners of the log groups that are named after them."""

from collections.abc import Sequence

from tagheir.aws.calls import Bucket, Call
from tagheir.aws.gateway import Aws
from tagheir.aws.owners.cache import OwnerCache
from tagheir.aws.owners.reading import one_by_one
from tagheir.model import Owner, Resource
from tagheir.model.owner_types import FUNCTION

LIST_TAGS = Call("lambda", "ListTags", bucket=Bucket("lambda", 15, 15), resource="function:*")


def read(cache: OwnerCache, groups: Sequence[Resource]) -> dict[str, list[Owner]]:
    return one_by_one(cache, FUNCTION, groups, _arn, _describe)


def _arn(aws: Aws, name: str) -> str:
    return aws.arn("lambda", f"function:{name}")


def _describe(aws: Aws, name: str) -> Owner:
    return Owner(FUNCTION, name, aws.call(LIST_TAGS, Resource=_arn(aws, name)).get("Tags") or {})
