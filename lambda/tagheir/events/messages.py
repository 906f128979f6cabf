"""The messages that tagheir puts on its own queue: a stored format (docs/formats.md)."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from tagheir import kinds
from tagheir.events.work import Hint, MalformedMessage, Scope, Sweep, Work

VERSION = 1
SCOPE_OWNERS = (kinds.INSTANCE, kinds.ASG, kinds.LAUNCH_TEMPLATE, kinds.NODEGROUP, kinds.CLUSTER)

_TEXT_OR_NONE = (str, type(None))
_HINT_FIELDS: dict[str, tuple[type, ...]] = {
    "resource_id": (str,),
    "event_id": (str,),
    "event_time": (int, float, type(None)),
    "awaits": _TEXT_OR_NONE,
    "attempt": (int,),
}
_SWEEP_FIELDS: dict[str, tuple[type, ...]] = {
    "event_id": (str,),
    "rewriting": (bool,),
    "stage": _TEXT_OR_NONE,
    "token": _TEXT_OR_NONE,
    "policy": _TEXT_OR_NONE,
    "hops": (int,),
    "stumbles": (int,),
    "tally": (dict,),
}


def retry_message(hints: Sequence[Hint]) -> dict[str, Any]:
    return {"action": "retry", "version": VERSION, "hints": [asdict(hint) for hint in hints]}


def sweep_message(sweep: Sweep) -> dict[str, Any]:
    return {"action": "sweep", "version": VERSION, **asdict(sweep)}


def read_message(message: Mapping[str, Any]) -> list[Work]:
    if (version := message.get("version", VERSION)) != VERSION:
        raise MalformedMessage(
            f"this release reads messages of version {VERSION}, not {version!r:.20}. "
            "Upgrade tagheir, then redrive the message."
        )
    if message["action"] == "sweep":
        return [_sweep(message)]
    if message["action"] == "retry" and isinstance(message.get("hints"), list):
        return [_hint(entry) for entry in message["hints"]]
    raise MalformedMessage('not a known action. To start a sweep, send {"action": "sweep"}.')


def _checked(entry: Any, types: Mapping[str, tuple[type, ...]]) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        raise MalformedMessage("expected a JSON object.")
    fields = {name: entry[name] for name in types if name in entry}
    for name, value in fields.items():
        out_of_range = isinstance(value, int | float) and not 0 <= value < 2**53
        if not isinstance(value, types[name]) or out_of_range:
            raise MalformedMessage(f"the field {name!r} has a value of the wrong kind.")
    return fields


def _hint(entry: Any) -> Hint:
    fields = _checked(entry, _HINT_FIELDS)
    if not kinds.kind_of(fields.get("resource_id", "")):
        raise MalformedMessage("a retry does not name a resource.")
    return Hint(**fields)


def _sweep(message: Mapping[str, Any]) -> Sweep:
    fields = _checked(message, _SWEEP_FIELDS)
    if not all(isinstance(count, int) for count in fields.get("tally", {}).values()):
        raise MalformedMessage("a sweep's tally holds something other than counts.")
    if message.get("scope") is None:
        return Sweep(**fields)
    scope = _checked(message["scope"], {"owner": (str,), "names": (list,)})
    names = scope.get("names")
    if scope.get("owner") not in SCOPE_OWNERS or not names:
        raise MalformedMessage(f"a sweep's scope needs names and one of {SCOPE_OWNERS}.")
    if not all(isinstance(name, str) and name for name in names):
        raise MalformedMessage("a sweep's scope has a name that is not text.")
    return Sweep(Scope(scope["owner"], tuple(names)), **fields)
