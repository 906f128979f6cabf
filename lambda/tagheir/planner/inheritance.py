"""Which of an owner's tags may be inherited."""

from functools import lru_cache

from tagheir.model import Origin
from tagheir.policy import Policy
from tagheir.policy.model import matches_any
from tagheir.tags.marker import is_marker
from tagheir.tags.protected import is_protected
from tagheir.tags.withheld import why_withheld

REMOVE_COPIES = "tagheir undo --withheld"


def why_not_inherited(policy: Policy, kind: str, key: str, value: str) -> str | None:
    return _why_not(policy.include, policy.exclude, kind, key, value)


# Thousands of resources are offered the same few tags.
@lru_cache(maxsize=4096)
def _why_not(
    include: tuple[str, ...], exclude: tuple[str, ...], kind: str, key: str, value: str
) -> str | None:
    if is_protected(key) or is_marker(key):
        return "protected: AWS or a controller acts on it"
    if key not in include:
        if key == "Name":
            return "Name is inherited only if inherit.include lists it"
        if reason := why_withheld(kind, key, value):
            return f"withheld: {reason}. It is inherited only if inherit.include lists it"
        if not matches_any(key, include):
            return "not in inherit.include"
    return "in inherit.exclude" if matches_any(key, exclude) else None


def why_stray(policy: Policy, kind: str, key: str, value: str, origin: Origin | None) -> str | None:
    """Set for a withheld tag that tagheir once copied from an owner: says what acts on it."""
    is_copy = origin is not None and origin.inherited and key not in policy.include
    return why_withheld(kind, key, value) if is_copy else None
