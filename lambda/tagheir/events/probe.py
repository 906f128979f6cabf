"""The network interface that `tagheir doctor --probe` makes, and the event of its creation."""

import re
from dataclasses import dataclass
from typing import Any

from tagheir.events.cloudtrail import RESPONSE, texts
from tagheir.events.parser import epoch
from tagheir.model import Ref, kinds

# Its value and the interface's description are the same: the time it was made, and a random token.
PROBE_KEY = "tagheir:probe"
STAMP = re.compile(r"tagheir doctor probe ([0-9]{1,12}) [0-9a-f]{32}")


@dataclass(frozen=True)
class Probe:
    interface: Ref
    event_id: str
    event_time: float | None


def stamp(made_at: float, token: str) -> str:
    return f"tagheir doctor probe {int(made_at)} {token}"


def probe_in(event: Any) -> Probe | None:
    def field(path: str) -> str:
        return next(iter(texts(event, path)), "")[:200]

    made = f"detail.{RESPONSE}.networkInterface"
    if not STAMP.fullmatch(field(f"{made}.description")):
        return None
    interface = Ref.checked(kinds.INTERFACE, field(f"{made}.networkInterfaceId"))
    return Probe(interface, field("id"), epoch(field("time"))) if interface else None
