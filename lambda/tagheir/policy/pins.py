"""The comment lines that tie a published policy to its tables: a stored format (lambda/FORMATS.md).

They come last, so the policy's own lines keep their numbers.
"""

import re
from collections.abc import Mapping

TABLES_PREFIX = "tables/1/"
_PIN = re.compile(r"^# tagheir-table 1 (\S+) sha256:([0-9a-f]{64})[ \t]*\n?", re.MULTILINE)


def pins_in(text: str) -> dict[str, str]:
    return dict(_PIN.findall(text))


def without_pins(text: str) -> str:
    return _PIN.sub("", text)


def with_pins(text: str, pins: Mapping[str, str]) -> str:
    lines = "".join(f"# tagheir-table 1 {name} sha256:{pin}\n" for name, pin in pins.items())
    return text.removesuffix("\n") + "\n" + lines if lines else text


def object_key(pin: str) -> str:
    """Where the stack's bucket keeps a table."""
    return f"{TABLES_PREFIX}{pin}.csv"
