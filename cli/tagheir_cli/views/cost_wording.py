"""The words that the text and the page share."""

from collections.abc import Iterator

from tagheir_cli.cost.allocation import Allocation
from tagheir_cli.cost.standing import Standing

PAST_BILLS = (
    "Tags never change a past bill. This is what would have been allocated, had these resources "
    "carried the plan's tags all month."
)
NOT_SET = "(not set)"
OUT_OF_REACH = (Standing.GONE, Standing.OTHER_SERVICES, Standing.NO_RESOURCE)
_MEANINGS = {
    Standing.RECOVERABLE: "The plan would allocate it",
    Standing.TAGGABLE: "Needs somebody to tag an owner",
    Standing.NOT_PLANNED: "In an account, Region or kind that was not planned",
    Standing.GONE: "Resources that are gone",
    Standing.OTHER_SERVICES: "Other services",
    Standing.NO_RESOURCE: "Charges with no resource: tax, credits, fees",
}
_WITHOUT_A_PLAN = {
    Standing.TAGGABLE: "Resources that tagheir can tag",
    Standing.GONE: "Resources that are gone or stopped: no charge in the last days",
}


def money(cents: int) -> str:
    return f"{cents / 100:,.2f}"


def standings(allocation: Allocation) -> Iterator[tuple[Standing, str, int]]:
    """The parts of the unallocated cost that are not nothing."""
    meanings = _MEANINGS if allocation.has_plan else _MEANINGS | _WITHOUT_A_PLAN
    for standing, cents in allocation.by_standing.items():
        if cents:
            yield standing, meanings[standing], cents


def what_was_read(allocation: Allocation) -> Iterator[str]:
    bill, days = allocation.bill, allocation.by_day
    yield (
        f"{bill.basis.capitalize()} cost of {bill.month} ({days[0].name} to {days[-1].name}), in "
        f"{allocation.currency}. Cost is allocated when it has all of: {', '.join(bill.keys)}."
    )
    if (net := allocation.by_standing[Standing.NO_RESOURCE]) < 0:
        yield (
            f"Credits and discounts with no resource take the unallocated down by {money(-net)}. "
            "Percentages leave them out."
        )
    if bill.other_months:
        yield f"The bill also holds {', '.join(bill.other_months)}; choose with --month."
    if left_out := bill.content.left_out:
        clouds = ", ".join(f"{name} ({rows:,})" for name, rows in sorted(left_out.items()))
        yield f"Rows of other clouds are left out: {clouds}."
