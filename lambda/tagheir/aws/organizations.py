"""Where accounts sit in their organization, and the tags of each and of the units above it.

Only the management account and a delegated administrator may make these calls. They are not in the
function's role: a member reads what the publisher has found out.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from tagheir.aws.calls import Bucket, Call
from tagheir.aws.gateway import Aws, tags_from
from tagheir.model import Owner, Tags
from tagheir.model.owner_types import ACCOUNT

if TYPE_CHECKING:
    from types_boto3_organizations import type_defs as replies


def _call(operation: str, per_second: int) -> Call:
    return Call("organizations", operation, bucket=Bucket(operation, 4 * per_second, per_second))


LIST_ROOTS = _call("ListRoots", 1)
LIST_UNITS = _call("ListOrganizationalUnitsForParent", 5)
LIST_ACCOUNTS = _call("ListAccountsForParent", 5)
LIST_TAGS = _call("ListTagsForResource", 10)
_LIST_PARENTS = _call("ListParents", 5)
_DESCRIBE_ACCOUNT = _call("DescribeAccount", 20)
_DESCRIBE_UNIT = _call("DescribeOrganizationalUnit", 2)


class Node(NamedTuple):
    """An account, an organizational unit or the root."""

    id: str
    name: str


# An account, and then each unit above it, up to the root.
Placement = tuple[Node, ...]


class Organization:
    """Reads each unit once, so it should live no longer than one run."""

    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._tags: dict[str, Tags] = {}
        self._placements: dict[str, Placement] = {}

    def placements(self) -> list[Placement]:
        """Of every active account."""
        roots: Iterator[replies.RootTypeDef] = self._aws.items(LIST_ROOTS, "Roots")
        found = [each for root in roots for each in self._below((Node(root["Id"], "Root"),))]
        self._placements |= {placement[0].id: placement for placement in found}
        return found

    def owners_of(self, account_id: str) -> list[Owner]:
        """The account, then each unit. A unit's tags do not pass to its accounts by themselves."""
        if account_id not in self._placements:
            account: replies.AccountTypeDef = self._aws.call(
                _DESCRIBE_ACCOUNT, AccountId=account_id
            )["Account"]
            self._placements[account_id] = (
                Node(account_id, account["Name"]),
                *self._above(account_id),
            )
        return [
            Owner(ACCOUNT, node.id, self._tags_of(node.id), title=node.name)
            for node in self._placements[account_id]
        ]

    def _below(self, line: Placement) -> Iterator[Placement]:
        accounts: Iterator[replies.AccountTypeDef] = self._aws.items(
            LIST_ACCOUNTS, "Accounts", ParentId=line[0].id
        )
        for account in accounts:
            if (account.get("State") or account.get("Status")) == "ACTIVE":
                yield (Node(account["Id"], account["Name"]), *line)
        for unit in self._aws.items(LIST_UNITS, "OrganizationalUnits", ParentId=line[0].id):
            yield from self._below((Node(unit["Id"], unit["Name"]), *line))

    def _above(self, child_id: str) -> Placement:
        parent: replies.ParentTypeDef = next(
            self._aws.items(_LIST_PARENTS, "Parents", ChildId=child_id)
        )
        if parent["Type"] == "ROOT":
            return (Node(parent["Id"], "Root"),)
        unit = self._aws.call(_DESCRIBE_UNIT, OrganizationalUnitId=parent["Id"])
        return (Node(parent["Id"], unit["OrganizationalUnit"]["Name"]), *self._above(parent["Id"]))

    def _tags_of(self, node_id: str) -> Tags:
        if node_id not in self._tags:
            self._tags[node_id] = tags_from(self._aws.items(LIST_TAGS, "Tags", ResourceId=node_id))
        return self._tags[node_id]
