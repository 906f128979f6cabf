"""Reads all that any policy could need of an account, and writes it as an export."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from botocore.exceptions import BotoCoreError
from botocore.parsers import ResponseParserError

from tagheir.aws.calls import Call
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir.aws.policy_store import parse_published
from tagheir.model import Gap, Lineage, Owner, kinds
from tagheir.model.kinds import TagLimits
from tagheir.model.owner_types import in_order
from tagheir.policy import Policy, PolicyError
from tagheir_cli.errors import describe, is_about_credentials
from tagheir_cli.export.records import CONVERTER, FORMAT, VERSION, Header, Line, request_name
from tagheir_cli.options import Narrowing
from tagheir_cli.selectors import read_selectors
from tagheir_cli.tag_policy import effective_standards
from tagheir_cli.workspace import Workspace


def read_account(workspace: Workspace) -> tuple[Header, list[Lineage]]:
    aws, owner_types = workspace.aws, in_order()
    read, unread = list(Policy().resources), {}
    lineages = list(workspace.lineages(Narrowing(), read, owner_types, further_parents=True))
    # Most policies do without the other kinds, so the caller may well not be allowed to read them.
    for kind in kinds.in_order(kinds.KINDS.keys() - read):
        try:
            lineages += list(
                workspace.lineages(Narrowing(), [kind], owner_types, further_parents=True)
            )
            read.append(kind)
        except AwsError as error:
            if is_about_credentials(error):
                raise
            unread[kind] = describe(error)
    made = datetime.fromtimestamp(aws.clock.now(), UTC).isoformat(timespec="seconds")
    header = Header(
        FORMAT, VERSION, aws.account, aws.region, made, workspace.deployed_at, read, owner_types
    )
    header.unread, header.replies = unread, _replies(aws)
    _add_policy(workspace, header)
    return header, lineages


def lines_of(header: Header, lineages: Iterable[Lineage]) -> Iterator[str]:
    yield CONVERTER.dumps(header)
    places: dict[str, int] = {}
    done: set[str] = set()
    for up in (up for lineage in lineages for up in reversed(list(lineage.upwards()))):
        if up.resource.id in done:
            continue
        done.add(up.resource.id)
        owners = [CONVERTER.dumps(Line(owner=_without_long_texts(owner))) for owner in up.owners]
        for owner in owners:
            if owner not in places:
                places[owner] = len(places)
                yield owner
        line = Line(resource=up.resource, owners=[places[owner] for owner in owners])
        line.parent = up.parent.resource.id if isinstance(up.parent, Lineage) else None
        line.parent_gap = up.parent if isinstance(up.parent, Gap) else None
        line.is_further, line.missing_parent = up.is_further, up.missing_parent
        yield CONVERTER.dumps(line)
    yield CONVERTER.dumps(Line(end=len(done)))


def _without_long_texts(owner: Owner) -> Owner:
    """An annotation can hold a whole manifest. One too long for a tag keeps only its length."""
    if owner.claim is None:
        return owner
    annotations = {
        key: value if len(value) <= TagLimits().value_length else "*" * len(value)
        for key, value in owner.claim.annotations.items()
    }
    return replace(owner, claim=replace(owner.claim, annotations=annotations))


def _add_policy(workspace: Workspace, header: Header) -> None:
    try:
        workspace = workspace.policy_holder
        stored = workspace.stored
    except AwsError as error:
        header.policy_error = describe(error)
        return
    if stored.policy is None:
        header.policy_error = str(stored.error) if stored.exists else None
        return
    header.policy = stored.text
    # A member has pinned copies of the tables that its policy's text names by their URLs.
    as_written = parse_published(stored.text).tables
    for name, spec in stored.policy.tables.items():
        # One that is left out is an unknown to whoever plans from the export.
        with suppress(AwsError, PolicyError):
            header.tables[as_written[name].address] = workspace.tables.download(spec)[0]


class _Recorder(Aws):
    def __init__(self, aws: Aws) -> None:
        super().__init__(aws.session, aws.clock)
        self._aws, self.replies = aws, dict[str, Any]()

    def call(self, call: Call, **parameters: Any) -> Any:
        name = request_name(call, parameters)
        try:
            reply = self._aws.call(call, **parameters)
        except AwsError as error:
            self.replies[name] = {"error": error.code}
            raise
        kept = {field: value for field, value in reply.items() if field != "ResponseMetadata"}
        self.replies[name] = {"reply": json.loads(json.dumps(kept, default=str))}
        return reply


def _replies(aws: Aws) -> dict[str, Any]:
    recorder = _Recorder(aws)
    read_selectors(recorder)
    with suppress(AwsError, BotoCoreError, ResponseParserError, ValueError):
        effective_standards(recorder)
    return recorder.replies
