"""Systems Manager's associations, which run a command on an instance as soon as it matches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws
from tagheir.model import Lineage, Tags, kinds
from tagheir_cli.checks.selectors.selector import Selector, TagTest, has_any

if TYPE_CHECKING:
    from types_boto3_ssm.type_defs import AssociationTypeDef


def read(aws: Aws) -> Iterator[Selector]:
    return map(_selector, aws.items(Call("ssm", "ListAssociations"), "Associations", MaxResults=50))


def _selector(association: AssociationTypeDef) -> Selector:
    # Every target must hold, and a target holds if any of its values does.
    targets: list[list[TagTest]] = []
    for target in association.get("Targets", []):
        if target["Key"] == "tag-key":
            targets.append([(key, None) for key in target["Values"]])
        elif target["Key"].startswith("tag:"):
            targets.append([(target["Key"].removeprefix("tag:"), v) for v in target["Values"]])

    def selects(_: Lineage, tags: Tags) -> bool:
        return all(has_any(tags, tests) for tests in targets)

    return Selector(
        "the Systems Manager association",
        association.get("AssociationName") or association.get("Name", ""),
        association["AssociationId"],
        [kinds.INSTANCE],
        {key for tests in targets for key, _ in tests},
        selects,
    )
