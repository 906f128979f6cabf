"""The columns of CUR and FOCUS, as SQL expressions with the same meaning for both."""

import re
from dataclasses import dataclass

from tagheir_cli.cost.tables import Column, Table, literal

NO_RESOURCE_IDS = (
    "has no resource ids, so its cost cannot be put to resources. In the export's settings, "
    'switch on "Include resource IDs" (INCLUDE_RESOURCES), and use the next delivery.'
)
_RESERVATION_ARN = "reservation_reservation_a_r_n"
LACKS_A_COLUMN = "has reservations or Savings Plans, and lacks the column"


class NotUsable(ValueError):
    """Completes a sentence that starts with the file's name."""


def normalised(name: str) -> str:
    """AWS's way of turning a heading, or a tag's key, into a column's name. It cannot be undone."""
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"[A-Z]", r"_\g<0>", name).lower()).strip("_")


@dataclass(frozen=True)
class Layout:
    name: str
    cost: str
    currency: str
    period: str
    day: str
    ends: str
    account: str
    region: str
    resource: str
    # NULL for AWS's rows, and otherwise the name of the other cloud.
    other_provider: str = "NULL::VARCHAR"


def layout_of(table: Table, basis: str) -> Layout:
    columns = _Columns(table)
    if columns.find("line_item_unblended_cost"):
        return _cur(columns, basis)
    if columns.find("billed_cost") and columns.find("charge_period_start"):
        return _focus(columns, basis)
    raise NotUsable(
        "is not a bill: it has neither lineItem/UnblendedCost nor BilledCost. Give a CUR 2.0, "
        "legacy CUR or FOCUS export. A download from Cost Explorer will not do."
    )


class _Columns:
    """Finds a column however its name is spelt: `lineItem/UsageType` or `line_item_usage_type`."""

    def __init__(self, table: Table) -> None:
        self._by_name = {_letters(column.heading): column for column in reversed(table.columns)}

    def find(self, *names: str) -> Column | None:
        return next(filter(None, (self._by_name.get(_letters(name)) for name in names)), None)

    def need(self, *names: str) -> Column:
        if column := self.find(*names):
            return column
        if names[0].endswith("resource_id"):
            raise NotUsable(NO_RESOURCE_IDS)
        raise NotUsable(f"lacks the column {names[0]}. Select it in the export's settings.")

    def text(self, *names: str, optional: bool = False) -> str:
        column = self.find(*names) if optional else self.need(*names)
        return f"nullif({column.sql}::VARCHAR, '')" if column else "NULL::VARCHAR"

    def date(self, *names: str) -> str:
        column = self.need(*names)
        # AWS's days are UTC's. A tool that has rewritten the bill may have used local time.
        return f"{column.sql}{'::TIMESTAMPTZ' if column.type == 'VARCHAR' else ''}::DATE"

    def amount(self, name: str) -> str:
        column = self.need(name)
        value = f"nullif({column.sql}, '')" if column.type == "VARCHAR" else column.sql
        return f"coalesce({value}::DOUBLE, 0)"

    def amount_if_used(self, name: str) -> str:
        """For a column that AWS leaves out of a bill that has no row which needs it."""
        complaint = literal(f"{LACKS_A_COLUMN} {name}. Export it too, or pass --basis billed")
        return self.amount(name) if self.find(name) else f"error({complaint})::DOUBLE"


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _cur(columns: _Columns, basis: str) -> Layout:
    billed = columns.amount("line_item_unblended_cost")
    return Layout(
        name="CUR",
        resource=columns.text("line_item_resource_id"),
        cost=billed if basis == "billed" else _amortized(columns, billed),
        currency=columns.text("line_item_currency_code", optional=True),
        period=columns.date("bill_billing_period_start_date", "line_item_usage_start_date"),
        day=columns.date("line_item_usage_start_date"),
        ends=columns.date("line_item_usage_end_date", "line_item_usage_start_date"),
        account=columns.text("line_item_usage_account_id"),
        region=columns.text("product_region_code", "product_region", optional=True),
    )


def _amortized(columns: _Columns, billed: str) -> str:
    """A commitment's fees move onto the hours that used it. Only the unused part stays a fee."""
    amount = columns.amount_if_used
    reservation = columns.text(_RESERVATION_ARN, optional=True)
    fee = f"CASE WHEN {reservation} IS NULL THEN {billed} ELSE 0 END"
    if columns.find("reservation_effective_cost") and not columns.find(_RESERVATION_ARN):
        # Only the ARN tells a reservation's upfront fee, which is already spread, from other fees.
        fee = amount(_RESERVATION_ARN)
    return f"""CASE {columns.text("line_item_line_item_type")}
        WHEN 'SavingsPlanCoveredUsage' THEN {amount("savings_plan_savings_plan_effective_cost")}
        WHEN 'SavingsPlanRecurringFee' THEN {amount("savings_plan_total_commitment_to_date")}
            - {amount("savings_plan_used_commitment")}
        WHEN 'SavingsPlanNegation' THEN 0
        WHEN 'SavingsPlanUpfrontFee' THEN 0
        WHEN 'DiscountedUsage' THEN {amount("reservation_effective_cost")}
        WHEN 'RIFee' THEN {amount("reservation_unused_recurring_fee")}
            + {amount("reservation_unused_amortized_upfront_fee_for_billing_period")}
        WHEN 'Fee' THEN {fee}
        ELSE {billed} END"""


def _focus(columns: _Columns, basis: str) -> Layout:
    provider = columns.text("provider_name", "service_provider_name", optional=True)
    resource = columns.text("resource_id")
    commitment = columns.text("commitment_discount_id", optional=True)
    return Layout(
        name="FOCUS",
        # FOCUS gives a commitment's own charges its id as their resource. CUR gives them none.
        resource=f"nullif({resource}, {commitment})",
        cost=columns.amount("billed_cost" if basis == "billed" else "effective_cost"),
        currency=columns.text("billing_currency", optional=True),
        period=columns.date("billing_period_start", "charge_period_start"),
        day=columns.date("charge_period_start"),
        ends=columns.date("charge_period_end", "charge_period_start"),
        account=columns.text("sub_account_id"),
        region=columns.text("region_id", optional=True),
        other_provider=f"""CASE WHEN {provider} <> 'AWS'
            AND NOT starts_with({provider}, 'Amazon Web Services') THEN {provider} END""",
    )
