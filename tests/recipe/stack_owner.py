"""A made-up owner's module. test_recipe.py copies it to aws/owners/stack.py."""

from tagheir.aws.calls import Call
from tagheir.aws.gateway import tags_from
from tagheir.model import Gap, Owner
from tagheir.model.owner_types import OWNER_TYPES

DESCRIBE_STACKS = Call("cloudformation", "DescribeStacks", resource="stack/*")


def read(cache, resources):
    owners = {}
    for resource in resources:
        name = OWNER_TYPES["stack"].name_for(resource)
        found = cache.once(f"the stack {name}", _describe, name)
        owners[resource.id] = [Owner("stack", name, gap=found) if isinstance(found, Gap) else found]
    return owners


def _describe(aws, name):
    (stack,) = aws.call(DESCRIBE_STACKS, StackName=name)["Stacks"]
    return Owner("stack", name, tags_from(stack["Tags"]))
