"""An allocation as text."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import RenderableType

from tagheir_cli.basics.terminal import table, text
from tagheir_cli.cost.allocation import Allocation, Split
from tagheir_cli.cost.services import advice_by_service
from tagheir_cli.views import cost_wording as wording
from tagheir_cli.views.cost_wording import money
from tagheir_cli.views.fixes import fix_lines

_ROWS = 10
_SERVICES_ADVISED = 3


def as_text(months: Sequence[Allocation]) -> Iterator[RenderableType]:
    allocation = months[-1]
    currency, standings = allocation.currency, list(wording.standings(allocation))
    yield from _headline(allocation)
    yield from (text((line, "dim")) for line in wording.what_was_read(allocation))
    if len(months) > 1:
        yield table(
            ("By month", "allocated", "unallocated", "share allocated"),
            [
                (
                    m.month.name,
                    money(m.whole.allocated),
                    money(m.whole.unallocated),
                    f"{m.percent_allocated}%",
                )
                for m in months
            ],
        )
    for title, is_out in (("Unallocated, within reach", False), ("Out of tagheir's reach", True)):
        if rows := [
            (w, money(c)) for s, w, c in standings if (s in wording.OUT_OF_REACH) == is_out
        ]:
            yield table((title, currency), rows)
    if todo := wording.by_money(allocation):
        yield text(("To recover more:", "bold"))
        yield from fix_lines(todo[:_ROWS], len(todo))

    yield _breakdown(allocation, "By service", allocation.by_service)
    for service, advice in list(advice_by_service(allocation).items())[:_SERVICES_ADVISED]:
        yield text((f"{service}: ", "bold"), advice)
    yield _breakdown(allocation, "By kind", allocation.by_kind)
    yield _breakdown(allocation, "By account", wording.accounts_by_name(allocation))
    if allocation.by_unit:
        yield _breakdown(allocation, "By unit", allocation.by_unit)
    for key, splits in allocation.by_value.items():
        yield _breakdown(allocation, f"By {key}", splits)

    if largest := allocation.largest(_ROWS, lambda item: item.is_still_to_tag):
        listed = [(split.name, money(split.unallocated)) for _, split in largest]
        yield table(("The largest that are not tagged by now", "unallocated"), listed)
    if not allocation.has_plan:
        yield text(("To see what tagheir would recover, add --plan, or --from an export.", "dim"))


def _headline(allocation: Allocation) -> Iterator[RenderableType]:
    whole = allocation.whole
    yield text(
        (f"{money(whole.unallocated)} {allocation.currency} is unallocated", "bold"),
        f", of {money(whole.charged)}. {money(whole.allocated)} is allocated ",
        f"({allocation.percent_allocated}%).",
    )
    if whole.credits:
        yield text(
            f"Beside that are {money(whole.credits)} of credits, refunds and discounts, so the ",
            f"total is {money(whole.total)}.",
        )
    if allocation.attributable:
        yield text(f"{money(allocation.attributable)} of the unallocated {wording.ATTRIBUTABLE}.")
    if allocation.has_plan:
        yield text(
            (f"The plan would have allocated {money(whole.recoverable)} more", "bold"),
            f" ({allocation.percent_after}% in all), and left {money(whole.remaining)}.",
        )
        if likely := allocation.estimated_recoverable:
            yield text(
                f"It would also have allocated an estimated {money(likely)} {wording.ENDED}."
            )
        yield text((wording.PAST_BILLS, "dim"))


def _breakdown(allocation: Allocation, title: str, splits: Sequence[Split[Any]]) -> RenderableType:
    columns = ["allocated", "unallocated"]
    columns += ["recoverable"] if allocation.has_plan else []
    columns += ["credits"] if any(split.credits for split in splits) else []
    rows = [
        (str(split.name or wording.NOT_SET), *(money(getattr(split, name)) for name in columns))
        for split in wording.with_the_rest(splits, _ROWS)
    ]
    return table((title, *columns), rows)
