"""A plan as a review comment."""

import re
from collections.abc import Sequence

from rich.text import Text

from tagheir_cli.basics.terminal import printable

# GitHub refuses a comment of over 65,536 characters.
_MOST = {"Warnings": 15_000, "Details": 45_000}


def as_markdown(heading: str, summary: Text, lines: Sequence[Text], warnings: Sequence[str]) -> str:
    """Only `heading` and `summary` are read as Markdown, so they may hold nobody else's text."""
    parts = [f"### {heading}", f"**{summary.plain}**"]
    if warnings:
        parts += ["Warnings:", _fenced(list(map(printable, warnings)), _MOST["Warnings"])]
    if lines:
        # A diff is coloured by its first column.
        plain = [re.sub(r"^  (?=[-+~!] )", "", line.plain) for line in lines]
        parts.append(_fenced(plain, _MOST["Details"]))
    return "\n\n".join(parts) + "\n"


def _fenced(lines: Sequence[str], most: int) -> str:
    """Within a fence a tag can neither link, mention somebody, nor hold HTML."""
    body = "\n".join(lines).rstrip()
    if len(body) > most:
        body = body[:most].rpartition("\n")[0] + "\n(cut short; run `tagheir plan` for the rest)"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}diff\n{body}\n{fence}"
