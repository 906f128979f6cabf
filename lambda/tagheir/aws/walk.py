"""Lists an account, or all that inherits from some owners, a page at a time.

A walk goes through stages, each named for the kind that it lists. Over a whole walk, each wanted
resource in scope comes once.
"""

from collections.abc import Collection, Iterator

from tagheir.aws import inventory
from tagheir.aws.gateway import Aws
from tagheir.aws.resources import api_for
from tagheir.aws.resources.base import Filter
from tagheir.model import Lineage, kinds
from tagheir.model.owner_types import OWNER_TYPES
from tagheir.model.selection import Scope


def stages(wanted: Collection[str], scope: Scope | None = None) -> list[str]:
    if scope and _filter_for(scope):
        is_ids = scope.owner == kinds.INSTANCE
        return kinds.in_order([kinds.INSTANCE] if is_ids else OWNER_TYPES[scope.owner].owns)
    needs_instances = any(kinds.KINDS[kind].read_with_instance for kind in wanted)
    return kinds.in_order([*wanted, kinds.INSTANCE] if needs_instances else wanted)


def read_page(
    aws: Aws, stage: str, token: str | None, wanted: Collection[str], scope: Scope | None
) -> tuple[list[Lineage], str | None]:
    """One page, and the token of the next if the stage has more."""
    where = _filter_for(scope) if scope else None
    resources, token = api_for(stage).page(aws, token, where)
    if where:
        resources = inventory.with_children(aws, resources, wanted, deep=True)
    elif stage == kinds.INSTANCE:
        ids = {resource.id for resource in resources}
        # A Multi-Attach volume belongs to the page that has its parent.
        family = inventory.with_children(aws, resources, wanted)
        resources = [member for member in family if member.id in ids or member.parent_id in ids]
    elif kinds.KINDS[stage].read_with_instance:
        resources = [member for member in resources if not member.attached_to]
    lineages = inventory.linked(aws, resources, wanted)
    if scope is None:
        return lineages, token
    # If a volume and its instance both name the owner, the instance's stage alone takes the volume.
    return [
        lineage
        for lineage in lineages
        if (member := scope.member_of(lineage)) and (not where or member.resource.kind == stage)
    ], token


def walk(aws: Aws, wanted: Collection[str], scope: Scope | None = None) -> Iterator[list[Lineage]]:
    for stage in stages(wanted, scope):
        token = None
        while True:
            lineages, token = read_page(aws, stage, token, wanted, scope)
            yield lineages
            if not token:
                break


def _filter_for(scope: Scope) -> Filter | None:
    if scope.owner == kinds.INSTANCE:
        return Filter("instance-id", scope.names)
    tag = OWNER_TYPES[scope.owner].scope_tag
    return Filter(f"tag:{tag}", scope.names) if tag else None
