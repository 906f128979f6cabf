"""Templated tag values: `${name}`, `${name|fallback}` and `$$`."""

import re
from dataclasses import dataclass

from tagheir.policy.errors import PolicyError, suggest

VARIABLES = (
    "account",
    "region",
    "zone",
    "resource.id",
    "resource.kind",
    "instance.id",
    "instance.type",
    "instance.arch",
    "instance.lifecycle",
    "volume.device",
    "asg",
    "cluster",
    "nodegroup",
    "nodepool",
    "nodeclaim",
    "node",
    "pvc.name",
    "pvc.namespace",
)
CLAIM_FAMILIES = ("label", "annotation", "taint")
FAMILIES = ("tag", *CLAIM_FAMILIES)

_SPECIAL = re.compile(r"\$\$|\$\{([^}]*)(\}?)")


@dataclass(frozen=True)
class Lookup:
    name: str
    fallback: str | None = None


@dataclass(frozen=True)
class Template:
    parts: tuple[str | Lookup, ...]

    @property
    def variables(self) -> list[str]:
        return [part.name for part in self.parts if isinstance(part, Lookup)]

    @property
    def literal(self) -> str | None:
        """The value, if it looks nothing up."""
        texts = [part for part in self.parts if isinstance(part, str)]
        return "".join(texts) if len(texts) == len(self.parts) else None


def parse_template(text: str) -> Template:
    parts: list[str | Lookup] = []
    position = 0
    for found in _SPECIAL.finditer(text):
        parts.append(text[position : found.start()])
        parts.append("$" if found[0] == "$$" else _lookup(found[1], closed=bool(found[2])))
        position = found.end()
    parts.append(text[position:])
    return Template(tuple(part for part in parts if part != ""))


def _lookup(inside: str, closed: bool) -> Lookup:
    if not closed or "${" in inside:
        raise PolicyError(
            "a '${' is not closed. End it with '}' (templates do not nest), "
            "or write '$$' for a dollar sign."
        )
    name, has_fallback, fallback = inside.partition("|")
    name = name.strip()
    family, _, key = name.partition(":")
    if name not in VARIABLES and not (family in FAMILIES and key):
        choices = [*VARIABLES, *(f"{known}:{key or 'KEY'}" for known in FAMILIES)]
        raise PolicyError(f"unknown variable {name!r}. {suggest(name, choices)}")
    return Lookup(name, fallback.replace("$$", "$") if has_fallback else None)
