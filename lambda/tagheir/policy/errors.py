"""How a fault in a policy is reported."""

import difflib
from collections.abc import Iterable


class PolicyError(ValueError):
    def __init__(self, cause: str, line: int | None = None, field: str = "") -> None:
        self.cause, self.line, self.field = cause, line, field
        place = ", ".join(filter(None, (f"line {line}" if line else "", field)))
        super().__init__(f"{place}: {cause}" if place else cause)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    by_folded = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word[:100].lower(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Use one of: {', '.join(by_folded.values())}."
