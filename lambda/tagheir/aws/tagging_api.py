"""The Resource Groups Tagging API: tags in bulk, from a copy that lags behind edits."""

from collections.abc import Sequence

from tagheir.aws.calls import GET_RESOURCES
from tagheir.aws.gateway import Aws, chunks, tags_from
from tagheir.model import Tags


def lagging_tags(aws: Aws, arns: Sequence[str]) -> dict[str, Tags]:
    """It leaves out what was never tagged, and can list what was deleted hours ago."""
    return {
        item["ResourceARN"].removesuffix(":*"): tags_from(item.get("Tags"))
        for some in chunks(arns, 100)
        for item in aws.call(GET_RESOURCES, ResourceARNList=some)["ResourceTagMappingList"]
    }
