"""Fixes as text, and as Markdown for each team's ticket."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from tagheir_cli.basics.terminal import counted, examples_of, printable, text
from tagheir_cli.diagnosis.fixes import Fix
from tagheir_cli.views.markdown import code, fenced

_IDS_IN_TEXT = 3
_IDS_IN_A_TICKET = 20
_FIXES_IN_A_TICKET = 50


class Sized(NamedTuple):
    """A fix, and what it is worth in words that hold nobody else's text."""

    fix: Fix
    size: str


def by_resources(fixes: Iterable[Fix]) -> list[Sized]:
    return [Sized(fix, counted(len(fix.ids), "resource")) for fix in fixes]


def where(fix: Fix) -> str:
    return f"account {fix.account}, {fix.region}" + (f", {fix.address}" if fix.address else "")


def fix_lines(fixes: Sequence[Sized], of_all: int) -> Iterator[Text]:
    for number, (fix, size) in enumerate(fixes, start=1):
        yield text((f"{number}. {fix.action}", "bold"), f"  {size}")
        yield text((f"   {fix.reason}. In {where(fix)}.", "dim"))
        yield from (text((f"     {line}", "cyan")) for line in fix.how.splitlines())
        if fix.note:
            yield text(f"   {fix.note}")
        if fix.ids and fix.ids != [fix.target.name]:
            yield text((f"   {examples_of(fix.ids, _IDS_IN_TEXT)}", "dim"))
    if of_all > len(fixes):
        yield text((f"and {of_all - len(fixes):,} more; --output json has all", "dim"))


def as_tickets(
    fixes: Iterable[Sized], by: str | None, warnings: Sequence[str], summary: str = ""
) -> str:
    """Without `by`, all are in one section. The `summary` is Markdown."""
    teams: dict[str | None, list[Sized]] = defaultdict(list)
    for each in fixes:
        teams[each.fix.team].append(each)
    parts = ["# Tags to fix", *filter(None, [summary])]
    if warnings:
        parts += ["Warnings:", fenced(list(map(printable, warnings)))]
    for team in sorted(teams, key=lambda team: (team is None, team)):
        if by:
            parts.append(f"## {code(team)}" if team else f"## No {code(by)} found")
        for fix, size in teams[team][:_FIXES_IN_A_TICKET]:
            ids = f" ({code(examples_of(fix.ids, _IDS_IN_A_TICKET))})" if fix.ids else ""
            parts += [f"### {code(fix.action)}", f"{size}{ids}, in {code(where(fix))}."]
            parts.append(" ".join(map(code, filter(None, (fix.reason, fix.note)))))
            parts += [fenced(list(map(printable, fix.how.splitlines())))] if fix.how else []
        if (more := len(teams[team]) - _FIXES_IN_A_TICKET) > 0:
            parts.append(f"And {more:,} smaller fixes, which `--output json` has.")
    return "\n\n".join(parts if teams or summary else [*parts, "There is nothing to fix."]) + "\n"
