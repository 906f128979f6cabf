"""Reads what is on the queue, and writes the messages that tagheir sends itself.

Those are a stored format (docs/formats.md). Each field's name is spelt out here, so that renaming
an attribute in the code cannot change it.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from tagheir.aws.walk import Position
from tagheir.events.parser import parse_event
from tagheir.events.work import Cause, Hint, MalformedMessage, SweepRequest
from tagheir.function.sweep_state import Phase, Rewrites, Sweep, Tally, new_id
from tagheir.model import Ref, kinds
from tagheir.model.owner_types import OWNER_TYPES
from tagheir.model.selection import Scope
from tagheir.policy.keys import Lack
from tagheir.reconciler import Backlog

VERSION = 1

Item = Hint | SweepRequest | Sweep
Message = Mapping[str, Any]
T = TypeVar("T")

_LACKS = {"missing": Lack.MISSING, "placeholder": Lack.PLACEHOLDER, "outside": Lack.OUTSIDE_VALUES}
_MAX_MESSAGE_BYTES = 256 * 1024
# The backlog has to leave room for the scope, and room for one more page's resources if it is to
# take them.
_MAX_BACKLOG_BYTES = 200_000
_PAGE_BYTES = 60_000


def read_body(body: Any, parameter_name: str) -> Sequence[Item]:
    try:
        message = json.loads(body)
    except (TypeError, ValueError, RecursionError) as error:
        raise MalformedMessage("the body is not JSON.") from error
    return read_message(message, parameter_name)


def read_message(message: Any, parameter_name: str) -> Sequence[Item]:
    """The work in one of AWS's events, or in one of our own messages."""
    if not isinstance(message, Mapping) or "action" not in message:
        return parse_event(message, parameter_name)
    if (version := message.get("version", VERSION)) != VERSION:
        raise MalformedMessage(
            f"this release reads messages of version {VERSION}, not {version!r:.20}. "
            "Upgrade tagheir, then redrive the message."
        )
    if message["action"] == "sweep":
        sweep = _read_sweep(message)
        cause = Cause.WATCHING if _field(message, "if_waiting", bool, False) else Cause.OTHER
        return [sweep if sweep.hops else SweepRequest(sweep.scope, sweep.event_id, cause)]
    if message["action"] == "retry" and isinstance(message.get("hints"), list):
        return [_read_hint(_object(entry)) for entry in message["hints"]]
    raise MalformedMessage('not a known action. To start a sweep, send {"action": "sweep"}.')


def retry_message(hints: Sequence[Hint]) -> dict[str, Any]:
    entries = [
        {
            "resource_id": hint.resource.id,
            "event_id": hint.event_id,
            "event_time": hint.event_time,
            "awaits": hint.awaits,
            "attempt": hint.attempt,
            **(_about_creator(hint) if hint.creator else {}),
        }
        for hint in hints
    ]
    return {"action": "retry", "version": VERSION, "hints": entries}


def _about_creator(hint: Hint) -> dict[str, Any]:
    return {"creator": hint.creator, "reused": hint.reused, "wrote_creator": hint.wrote_creator}


def _read_hint(entry: Message) -> Hint:
    return Hint(
        _ref(entry.get("resource_id")),
        event_id=_field(entry, "event_id", str, ""),
        event_time=_field(entry, "event_time", int | float | None, None),
        awaits=_field(entry, "awaits", str | None, None),
        attempt=_field(entry, "attempt", int, 1),
        creator=_field(entry, "creator", str | None, None),
        wrote_creator=_field(entry, "wrote_creator", bool, False),
        reused=tuple(map(str, _field(entry, "reused", list, list[object]()))),
    )


def request_message(cause: Cause) -> dict[str, Any]:
    """Asks for a whole sweep."""
    return {"action": "sweep", "version": VERSION, "if_waiting": cause is Cause.WATCHING}


def can_be_sent(sweep: Sweep) -> bool:
    return len(json.dumps(sweep_message(sweep))) <= _MAX_MESSAGE_BYTES


def backlog_fits(backlog: Backlog, spare_bytes: int = 0) -> bool:
    return len(json.dumps(_stored_backlog(backlog))) + spare_bytes <= _MAX_BACKLOG_BYTES


def backlog_has_room(backlog: Backlog) -> bool:
    return backlog_fits(backlog, _PAGE_BYTES)


def _stored_backlog(backlog: Backlog) -> dict[str, list[str]]:
    return {name: [ref.id for ref in refs] for name, refs in backlog.groups.items()}


def _read_backlog(stored: Message) -> Backlog:
    groups: dict[str, list[Any]] = {name: _field(stored, name, list, []) for name in stored}
    return Backlog({name: [_ref(text) for text in ids] for name, ids in groups.items() if ids})


def _ref(text: Any) -> Ref:
    if not isinstance(text, str) or (ref := Ref.parse(text)) is None:
        raise MalformedMessage("it has an id that does not name a resource.")
    return ref


def sweep_message(sweep: Sweep) -> dict[str, Any]:
    scope, tally, position = sweep.scope, sweep.tally, sweep.position or Position()
    counts = {
        "seen": tally.seen,
        "left_for_backfill": tally.left_for_backfill,
        "tagged": tally.tagged,
        "would_tag": tally.would_tag,
        "rewritten": tally.rewritten,
        "unwritten": tally.unwritten,
        "unread_pages": tally.unread_pages,
        "strays": tally.strays,
        "covered": tally.covered,
        **{
            f"{word}:{key}": count
            for word, lack in _LACKS.items()
            for (its_lack, key), count in tally.lacking.items()
            if its_lack is lack
        },
        "to_rewrite": sweep.rewrites.wanted,
        "braked": sweep.rewrites.held_back,
        "restarts": sweep.restarts,
    }
    return {
        "action": "sweep",
        "version": VERSION,
        "scope": scope and {"owner": scope.owner, "names": list(scope.names)},
        "event_id": sweep.event_id,
        "rewriting": sweep.phase is Phase.REWRITING,
        "stage": position.stage,
        "token": position.token,
        "names_done": position.names_done,
        "listed_all": sweep.position is None,
        "backlog": _stored_backlog(sweep.backlog),
        "id": sweep.id,
        "policy": sweep.policy,
        "hops": sweep.hops,
        "stumbles": sweep.page_failures,
        "tally": {name: count for name, count in counts.items() if count},
    }


def _read_sweep(message: Message) -> Sweep:
    stored = _object(message.get("tally", {}))
    counts = Counter({name: _field(stored, name, int, 0) for name in stored})
    named = {name.partition(":")[::2]: count for name, count in counts.items()}
    lacking = {(_LACKS[word], key): count for (word, key), count in named.items() if word in _LACKS}
    position = Position(
        stage=_field(message, "stage", str | None, None),
        token=_field(message, "token", str | None, None),
        names_done=_field(message, "names_done", int, 0),
    )
    return Sweep(
        scope=None if message.get("scope") is None else _read_scope(_object(message["scope"])),
        event_id=_field(message, "event_id", str, ""),
        policy=_field(message, "policy", str | None, None),
        phase=Phase.REWRITING if _field(message, "rewriting", bool, False) else Phase.ADDING,
        id=_field(message, "id", str, "") or new_id(),
        position=None if _field(message, "listed_all", bool, False) else position,
        backlog=_read_backlog(_object(message.get("backlog", {}))),
        rewrites=Rewrites(wanted=counts["to_rewrite"], held_back=counts["braked"]),
        tally=Tally(
            seen=counts["seen"],
            left_for_backfill=counts["left_for_backfill"],
            tagged=counts["tagged"],
            would_tag=counts["would_tag"],
            rewritten=counts["rewritten"],
            unwritten=counts["unwritten"],
            unread_pages=counts["unread_pages"],
            strays=counts["strays"],
            covered=counts["covered"],
            lacking=Counter(lacking),
        ),
        hops=_field(message, "hops", int, 0),
        page_failures=_field(message, "stumbles", int, 0),
        restarts=counts["restarts"],
    )


def _read_scope(scope: Message) -> Scope:
    owner, owners = _field(scope, "owner", str, ""), (*kinds.in_order(), *sorted(OWNER_TYPES))
    names: list[Any] = _field(scope, "names", list, [])
    if owner not in owners or not names:
        raise MalformedMessage(f"a sweep's scope needs names and one of {owners}.")
    if not all(isinstance(name, str) and name for name in names):
        raise MalformedMessage("a sweep's scope has a name that is not text.")
    return Scope(owner, tuple(names))


def _object(entry: Any) -> Message:
    if not isinstance(entry, Mapping):
        raise MalformedMessage("expected a JSON object.")
    return entry


def _field(entry: Message, name: str, expected: Any, default: T) -> T:
    value: T = entry.get(name, default)
    out_of_range = isinstance(value, int | float) and not 0 <= value < 2**53
    if not isinstance(value, expected) or out_of_range:
        raise MalformedMessage(f"the field {name!r:.40} has a value of the wrong kind.")
    return value
