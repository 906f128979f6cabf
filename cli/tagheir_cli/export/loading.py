"""An export, standing in for the account."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from cattrs import BaseValidationError

from tagheir.aws.calls import Call
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir.aws.policy_store import Stored, parse_published
from tagheir.aws.table_store import TableStore
from tagheir.model import Absence, Gap, Lineage, Owner, Ref
from tagheir.model.owner_types import NETWORK, OWNER_TYPES
from tagheir.model.selection import NotFound, Selection
from tagheir.policy import Policy, PolicyError
from tagheir.policy.tables import TableSpec
from tagheir_cli.errors import Failure
from tagheir_cli.export.records import CONVERTER, FORMAT, VERSION, Header, Line, request_name
from tagheir_cli.saved_files import read_lines

MAX_MEGABYTES = 1000
_AGAIN = "Make another with `tagheir export FILE`."
_DAMAGE = (BaseValidationError, ValueError, TypeError, LookupError, RecursionError)


@dataclass(frozen=True)
class Export:
    """A `LineageSource`."""

    header: Header
    by_id: dict[str, Lineage]

    @property
    def region(self) -> str:
        return self.header.region

    def stored(self) -> Stored:
        if self.header.policy_error:
            raise Failure(
                f"the export lacks the deployed policy: {self.header.policy_error} "
                "Pass --policy FILE."
            )
        if (text := self.header.policy) is None:
            return Stored(exists=False)
        try:
            return Stored(parse_published(text), text=text)
        except PolicyError as error:
            return Stored(error=error)

    def check_serves(self, policies: Iterable[Policy]) -> None:
        """An export that knows no `network` owner also lacks each resource's subnet and VPC."""
        asked = {name for policy in policies for name in (*policy.variables, *policy.inherit_from)}
        if NETWORK not in self.header.owner_types and asked & {NETWORK, "subnet", "vpc"}:
            raise Failure(f"an earlier release made the export, without subnets and VPCs. {_AGAIN}")

    def lineages(self, selection: Selection) -> Iterator[list[Lineage]]:
        for kind in sorted(set(selection.kinds) - set(self.header.kinds)):
            cause = self.header.unread.get(kind, "An earlier release made it.")
            raise Failure(f"the export lacks the kind {kind}. {cause} {_AGAIN}")
        named = set(selection.refs)
        if missing := {ref for ref in named if ref.id not in self.by_id}:
            raise NotFound(missing)

        def is_named(lineage: Lineage) -> bool:
            line = lineage.upwards() if selection.with_heirs else [lineage]
            return not named or any(up.resource.ref in named for up in line)

        def as_followed(lineage: Lineage) -> Lineage:
            return lineage if selection.further_parents else lineage.without_further_parents()

        yield [
            self._with_owners(lineage, selection.owner_types)
            for lineage in map(as_followed, self.by_id.values())
            if lineage.resource.kind in selection.kinds
            if is_named(lineage) and selection.in_scope(lineage)
        ]

    def _with_owners(self, lineage: Lineage, types: Collection[str]) -> Lineage:
        owners = [owner for owner in lineage.owners if owner.type in types]
        for unread in (name for name in types if name not in self.header.owner_types):
            if name := OWNER_TYPES[unread].name_for(lineage.resource):
                gap = Gap(Absence.UNREADABLE, f"the export lacks {unread} owners. {_AGAIN}", False)
                owners.append(Owner(unread, name, gap=gap))
        above = lineage.parent
        parent = self._with_owners(above, types) if isinstance(above, Lineage) else above
        return replace(lineage, parent=parent, owners=tuple(owners))


class RecordedAws(Aws):
    """Gives the replies that an export holds. It has no client, and so cannot reach AWS."""

    def __init__(self, header: Header) -> None:
        super().__init__(SimpleNamespace(region_name=header.region))
        self.account, self._replies = header.account, header.replies

    def call(self, call: Call, **parameters: Any) -> Any:
        recorded = self._replies.get(request_name(call, parameters), {})
        if "reply" in recorded:
            return recorded["reply"]
        raise AwsError(call.action, recorded.get("error", "NotInExport"), "", 400)


class RecordedTables(TableStore):
    def __init__(self, header: Header) -> None:
        super().__init__(RecordedAws(header), None)
        self._files = header.tables

    def download(self, spec: TableSpec, unless_etag: str | None = None) -> tuple[bytes, str]:
        if spec.address not in self._files:
            raise PolicyError("the export lacks it. Plan with a copy of it beside the policy.")
        return self._files[spec.address], ""


def read_export(file: str) -> Export:
    texts = read_lines(file, MAX_MEGABYTES, "Give the file that `tagheir export` wrote.")
    lines = [(number, text) for number, text in enumerate(texts, start=1) if text.strip()]
    export, owners = Export(_header(file, lines[0][1] if lines else ""), {}), list[Owner]()
    for number, text in lines[1:]:
        try:
            line = CONVERTER.loads(text, Line)
            if line.end == len(export.by_id) and number == lines[-1][0]:
                return export
            _take(line, export.by_id, owners)
        except _DAMAGE as error:
            raise Failure(f"{file} is damaged or incomplete at line {number}. {_AGAIN}") from error
    raise Failure(f"{file} has been cut short. {_AGAIN}")


def _take(line: Line, by_id: dict[str, Lineage], owners: list[Owner]) -> None:
    if line.owner:
        owners.append(line.owner)
    elif (resource := line.resource) and Ref.checked(resource.kind, resource.id):
        parent = by_id[line.parent] if line.parent else line.parent_gap
        by_id[resource.id] = Lineage(
            resource,
            parent,
            tuple(owners[n] for n in line.owners),
            is_further=line.is_further,
            missing_parent=line.missing_parent,
        )
    else:
        raise ValueError("neither an owner nor a resource")


def _header(file: str, text: str) -> Header:
    try:
        fields = json.loads(text)
        if fields["format"] != FORMAT:
            raise ValueError(fields["format"])
        if fields["version"] != VERSION:
            raise Failure(f"a later release wrote {file}. Upgrade tagheir to read it.")
        return CONVERTER.structure(fields, Header)
    except _DAMAGE as error:
        raise Failure(f"{file} is not an export. Make one with `tagheir export FILE`.") from error
