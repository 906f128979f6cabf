"""The simulated account's bill for November, as a CUR 2.0 export in CSV."""

import csv
import io
import json
from collections.abc import Iterator, Sequence

from tagheir.model import Tags
from tagheir.policy.keys import Keys
from tagheir_cli.cost.values import real_values
from tagheir_cli.demo.estate import Estate
from tagheir_simulator.account import ACCOUNT_ID, REGION

DAYS = 30
_EC2 = f"arn:aws:ec2:{REGION}:{ACCOUNT_ID}"
_COMPUTE, _RDS = "Amazon Elastic Compute Cloud", "Amazon Relational Database Service"
_ARN_TYPES = {"snap": "snapshot", "nat": "natgateway", "eipalloc": "elastic-ip"}
# What tagheir cannot reach: another service, and tax.
_OTHERS: list[tuple[str, Tags, float]] = [
    (f"arn:aws:rds:{REGION}:{ACCOUNT_ID}:db:orders", {}, 11.0),
    ("", {}, 4.0),
]


def _daily_charges(estate: Estate) -> Iterator[tuple[str, Tags, float]]:
    for name, resource in estate.account.resources.items():
        if price := estate.daily_price(name):
            arn_type = _ARN_TYPES.get(name.partition("-")[0])
            yield f"{_EC2}:{arn_type}/{name}" if arn_type else name, resource.tags, price
    yield from _OTHERS


def unallocated_and_total(
    estate: Estate, keys: Keys, measured: Sequence[str]
) -> tuple[float, float]:
    """What the month would have cost with the tags that the resources have now."""
    charges = list(_daily_charges(estate))
    lacking = (price for _, tags, price in charges if not all(real_values(keys, measured, tags)))
    return round(DAYS * sum(lacking), 2), round(DAYS * sum(price for *_, price in charges), 2)


def as_csv(estate: Estate) -> str:
    rows = [
        {
            "bill_billing_period_start_date": "2026-11-01T00:00:00Z",
            "line_item_usage_start_date": f"2026-11-{day:02}T00:00:00Z",
            "line_item_usage_account_id": ACCOUNT_ID,
            "product_region_code": REGION,
            "line_item_line_item_type": "Usage" if billed_id else "Tax",
            "product_product_name": _RDS if ":rds:" in billed_id else _COMPUTE,
            "line_item_resource_id": billed_id,
            "line_item_currency_code": "USD",
            "line_item_unblended_cost": price,
            "tags": json.dumps({f"resourceTags/{key}": value for key, value in tags.items()}),
        }
        for day in range(1, DAYS + 1)
        for billed_id, tags, price in _daily_charges(estate)
    ]
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
