"""A made-up owner's module. test_recipe.py copies it to aws/owners/stack.py."""

from tagheir.aws.calls import Call
from tagheir.aws.gateway import tags_from
from tagheir.model import Owner
from tagheir.model.owner_types import OWNER_TYPES

DESCRIBE_STACKS = Call("cloudformation", "DescribeStacks", resource="stack/*")


def read(cache, resources):
    name_for = OWNER_TYPES["stack"].name_for
    return {r.id: [cache.owner("stack", name_for(r), _describe)] for r in resources}


def _describe(aws, name):
    (stack,) = aws.call(DESCRIBE_STACKS, StackName=name)["Stacks"]
    return Owner("stack", name, tags_from(stack["Tags"]))
