"""A plan as a review comment, and the two ways to keep other people's text plain in Markdown."""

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
        parts += ["Warnings:", _diff(list(map(printable, warnings)), _MOST["Warnings"])]
    if lines:
        # A diff is coloured by its first column.
        plain = [re.sub(r"^  (?=[-+~!] )", "", line.plain) for line in lines]
        parts.append(_diff(plain, _MOST["Details"]))
    return "\n\n".join(parts) + "\n"


def _diff(lines: Sequence[str], most: int) -> str:
    body = "\n".join(lines).rstrip()
    if len(body) > most:
        body = body[:most].rpartition("\n")[0] + "\n(cut short; run `tagheir plan` for the rest)"
    return fenced([body], "diff")


def fenced(lines: Sequence[str], language: str = "") -> str:
    """Within a fence a tag can neither link, mention somebody, nor hold HTML."""
    body = "\n".join(lines)
    fence = _backticks(body, at_least=3)
    return f"{fence}{language}\n{body}\n{fence}"


def code(words: str) -> str:
    """The same, within a line."""
    fence = _backticks(words := printable(words), at_least=1)
    return f"{fence} {words} {fence}" if "`" in words else f"{fence}{words}{fence}"


def _backticks(around: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", around))])
