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
from tagheir.aws.lazy import lazy
from tagheir.aws.policy_store import Stored, parse_published
from tagheir.aws.selectors import Unreadable, cluster_source
from tagheir.aws.table_store import TableStore
from tagheir.model import Absence, Gap, Lineage, Owner, Ref
from tagheir.model.owner_types import NETWORK, OWNER_TYPES
from tagheir.model.selection import Denied, NotFound, Selection
from tagheir.model.selector import Selector, Selectors
from tagheir.policy import Policy, PolicyError
from tagheir.policy.tables import TableSpec
from tagheir_cli.accounts.account import Account, Choices
from tagheir_cli.accounts.export_format import (
    CONVERTER,
    FORMAT,
    VERSION,
    Header,
    Line,
    request_name,
)
from tagheir_cli.accounts.selectors import SelectorStore
from tagheir_cli.basics.errors import Failure
from tagheir_cli.basics.saved_files import read_lines

MAX_MEGABYTES = 1000
_AGAIN = "Make another with `tagheir export FILE`."
NOT_IN_EXPORT = "NotInExport"
_DAMAGE = (BaseValidationError, ValueError, TypeError, LookupError, RecursionError)


@dataclass(frozen=True)
class Export:
    """A `LineageSource`."""

    header: Header
    by_id: dict[str, Lineage]

    def lineages(
        self, selection: Selection, denied: Denied | None = None
    ) -> Iterator[list[Lineage]]:
        for kind in sorted(set(selection.kinds) - set(self.header.kinds)):
            cause = self.header.unread.get(kind, "No policy listed that kind when it was made.")
            again = "Make another with `tagheir export FILE --policy POLICY`."
            raise Failure(f"the export lacks the kind {kind}. {cause} {again}")
        named = set(selection.refs)
        if missing := {ref for ref in named if ref.id not in self.by_id}:
            raise NotFound(missing)

        def is_named(lineage: Lineage) -> bool:
            line = lineage.upwards() if selection.with_heirs else [lineage]
            return not named or any(up.resource.ref in named for up in line)

        yield [
            self._with_owners(lineage, selection.owner_types)
            for lineage in (each.under(selection.listed) for each in self.by_id.values())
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


class ExportedAccount(Account):
    """It makes no call. The file is read only when resources are asked for."""

    def __init__(self, choices: Choices, file: str, header: Header) -> None:
        super().__init__(choices)
        self._file, self._header = file, header

    @lazy
    def aws(self) -> Aws:
        return RecordedAws(self._header)

    @property
    def source(self) -> Export:
        return read_export(self._file)

    @lazy
    def stored(self) -> Stored:
        if error := self._header.policy_error:
            raise Failure(f"the export lacks the deployed policy: {error} Pass --policy FILE.")
        if (text := self._header.policy) is None:
            return Stored(exists=False)
        try:
            return Stored(parse_published(text), text=text)
        except PolicyError as invalid:
            return Stored(error=invalid)

    @lazy
    def tables(self) -> TableStore:
        return RecordedTables(self._header)

    @lazy
    def selector_store(self) -> SelectorStore:
        store = SelectorStore(self.aws, self._header.node_classes)
        for cluster, found in self._header.node_classes.items():
            try:
                reading = (
                    Unreadable(found)
                    if isinstance(found, str)
                    else list(map(Selector.from_json, found))
                )
            except _DAMAGE as error:
                raise Failure(f"{self._file} is damaged at line 1. {_AGAIN}") from error
            store.readings[cluster_source(cluster).name] = reading
        return store

    def selectors(self, kinds: Collection[str]) -> Selectors:
        """What an earlier release did not export is no sign that the function cannot read it."""
        found = super().selectors(kinds)
        return replace(found, unread=[u for u in found.unread if NOT_IN_EXPORT not in u.cause])

    @property
    def deployed_at(self) -> float:
        return self._header.deployed_at

    @property
    def policy_location(self) -> str:
        return "the export"

    @property
    def writable_keys(self) -> Collection[str]:
        return self._header.writable_keys

    def readable(self, kinds: Collection[str]) -> set[str]:
        return set(kinds).intersection(self._header.kinds)

    def explain_missing(self, ids: str) -> str:
        return f"{ids} is not in the export. Check the id."

    def check_serves(self, policies: Iterable[Policy]) -> None:
        """An export that knows no `network` owner also lacks each resource's subnet and VPC."""
        asked = {name for policy in policies for name in (*policy.variables, *policy.inherit_from)}
        if NETWORK not in self._header.owner_types and asked & {NETWORK, "subnet", "vpc"}:
            raise Failure(f"an earlier release made the export, without subnets and VPCs. {_AGAIN}")


class RecordedAws(Aws):
    """Gives the replies that an export holds. It has no client, and so cannot reach AWS."""

    def __init__(self, header: Header) -> None:
        super().__init__(SimpleNamespace(region_name=header.region))
        self.account, self._replies = header.account, header.replies

    def call(self, call: Call, **parameters: Any) -> Any:
        recorded = self._replies.get(request_name(call, parameters), {})
        if "reply" in recorded:
            return recorded["reply"]
        raise AwsError(call.action, recorded.get("error", NOT_IN_EXPORT), "", 400)


class RecordedTables(TableStore):
    def __init__(self, header: Header) -> None:
        super().__init__(RecordedAws(header), None)
        self._files = header.tables

    def download(self, spec: TableSpec, unless_etag: str | None = None) -> tuple[bytes, str]:
        if spec.address not in self._files:
            raise PolicyError("the export lacks it. Plan with a copy of it beside the policy.")
        return self._files[spec.address], ""


def read_header(file: str) -> Header:
    return _header(file, next((text for _, text in _lines(file)), ""))


def _lines(file: str) -> Iterator[tuple[int, str]]:
    return read_lines(file, MAX_MEGABYTES, "Give the file that `tagheir export` wrote.")


def read_export(file: str) -> Export:
    lines = list(_lines(file))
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
