"""An allocation as text, JSON and CSV."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from rich.console import RenderableType

from tagheir_cli.basics.terminal import table, text
from tagheir_cli.cost.allocation import Allocation, Split
from tagheir_cli.views.cost_wording import (
    NOT_SET,
    OUT_OF_REACH,
    PAST_BILLS,
    money,
    standings,
    what_was_read,
)
from tagheir_cli.views.documents import csv_lines

_ROWS_IN_TEXT = 10
_RESOURCES_IN_JSON = 1000


def as_text(allocation: Allocation) -> Iterator[RenderableType]:
    whole, currency = allocation.whole, allocation.currency
    yield text(
        (f"{money(whole.unallocated)} {currency} is unallocated", "bold"),
        f", of {money(whole.total)}. {money(whole.allocated)} is allocated ",
        f"({allocation.percent_allocated}%).",
    )
    if allocation.has_plan:
        yield text(
            (f"The plan would have allocated {money(whole.recoverable)} more", "bold"),
            f" ({allocation.percent_after}% in all), and left {money(whole.remaining)}.",
        )
        yield text((PAST_BILLS, "dim"))
    yield from (text((line, "dim")) for line in what_was_read(allocation))

    for title, is_out in (("Unallocated, within reach", False), ("Out of tagheir's reach", True)):
        if rows := [
            (words, money(c))
            for s, words, c in standings(allocation)
            if (s in OUT_OF_REACH) == is_out
        ]:
            yield table((title, currency), rows)
    if todo := allocation.todo[:_ROWS_IN_TEXT]:
        yield table(
            ("To recover more", "resources", currency),
            [(t.action, f"{t.resources:,}", money(t.cents)) for t in todo],
        )

    sections: dict[str, Sequence[Split[Any]]] = {
        "By kind": allocation.by_kind,
        "By account": allocation.by_account,
    }
    sections |= {"By unit": allocation.by_unit} if allocation.by_unit else {}
    sections |= {f"By {key}": splits for key, splits in allocation.by_value.items()}
    for title, splits in sections.items():
        headings = (title, "allocated", "unallocated", *["recoverable"] * allocation.has_plan)
        amounts = [
            (str(s.name or NOT_SET), money(s.allocated), money(s.unallocated), money(s.recoverable))
            for s in with_the_rest(splits, _ROWS_IN_TEXT)
        ]
        yield table(headings, [row[: len(headings)] for row in amounts])

    if largest := allocation.largest(_ROWS_IN_TEXT, lambda item: item.id and item.unallocated > 0):
        listed = [(split.name, money(split.unallocated)) for _, split in largest]
        yield table(("The largest resources", "unallocated"), listed)
    if not allocation.has_plan:
        yield text(("To see what tagheir would recover, add --plan, or --from an export.", "dim"))


def with_the_rest(splits: Sequence[Split[Any]], most: int) -> list[Split[Any]]:
    """The first few, and one for all the others, so that the table still adds up."""
    shown = [split for n, split in enumerate(splits) if n < most or split.name is None]
    if not (rest := [split for split in splits[most:] if split.name is not None]):
        return shown
    sums = (
        sum(getattr(s, part) for s in rest) for part in ("allocated", "recoverable", "remaining")
    )
    return [*shown, Split(f"{len(rest):,} more", *sums)]


def as_json(allocation: Allocation) -> dict[str, Any]:
    bill = allocation.bill

    def amounts(split: Split[Any], with_plan: bool = allocation.has_plan) -> dict[str, float]:
        names = ("total", "allocated", "unallocated", *("recoverable", "remaining") * with_plan)
        return {name: getattr(split, name) / 100 for name in names}

    def named(splits: Sequence[Split[Any]]) -> list[dict[str, Any]]:
        return [{"name": split.name, **amounts(split)} for split in splits]

    with_plan = {
        "percent_after": allocation.percent_after,
        "tagged_since": allocation.tagged_since / 100,
        "todo": [
            {
                "action": t.action,
                "reason": t.reason,
                "amount": t.cents / 100,
                "resources": t.resources,
            }
            for t in allocation.todo
        ],
    }
    return {
        "currency": allocation.currency,
        "month": bill.month,
        "basis": bill.basis,
        "keys": bill.keys,
        **amounts(allocation.whole),
        "percent_allocated": allocation.percent_allocated,
        **(with_plan if allocation.has_plan else {}),
        "unallocated_parts": {name: cents / 100 for name, cents in allocation.by_standing.items()},
        "by_kind": named(allocation.by_kind),
        "by_account": named(allocation.by_account),
        "by_ou": named(allocation.by_unit),
        "by_value": {key: named(splits) for key, splits in allocation.by_value.items()},
        "by_day": [{"name": day.name, **amounts(day, False)} for day in allocation.by_day],
        "largest": [
            {
                "id": item.id,
                "kind": item.kind,
                "account": item.charges.account,
                "region": item.region,
                **amounts(split),
            }
            for item, split in allocation.largest(_RESOURCES_IN_JSON, lambda item: item.id)
        ],
        "files": [file.name for file in bill.content.files],
        "other_months": bill.other_months,
        "other_clouds": dict(bill.content.left_out),
    }


def as_csv(allocation: Allocation) -> Iterator[str]:
    """`billed_id` is as the bill has it, so that the file can be joined to any month's bill."""
    keys = allocation.bill.keys
    headings = ["id", "billed_id", "kind", "account", "region", "month", "currency"]
    headings += ["total", "allocated", "unallocated", "recoverable", "status", "owner"]
    headings += [f"{when}:{key}" for when in ("tag", "after") for key in keys]

    def row(split: Split[int]) -> list[object]:
        item = allocation.items[split.name]
        charges, fate = item.charges, item.fate
        cents = (split.total, split.allocated, split.unallocated, split.recoverable)
        # Where its tags changed within the month, those under which it cost the most.
        billed = max(charges.by_values, key=lambda values: (any(values), charges.by_values[values]))
        is_settled = all(map(all, charges.by_values))
        return [
            *(item.id, charges.resource, item.kind, charges.account, item.region),
            *(allocation.bill.month, allocation.currency),
            *(Decimal(amount).scaleb(-2) for amount in cents),
            "allocated" if is_settled else item.standing,
            fate.owner if fate else "",
            *(value or "" for value in (*billed, *(fate.values if fate else [None] * len(keys)))),
        ]

    return csv_lines(headings, map(row, allocation.by_resource))
