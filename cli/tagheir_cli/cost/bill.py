"""One month of a bill, added up by resource and by day."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date

from tagheir_cli.cost.values import Values


@dataclass(slots=True)
class Charges:
    """What one resource was charged, or in one account the charges that have no resource."""

    account: str
    # The id as the bill has it.
    resource: str
    region: str = ""
    last_billed: date = date.min
    # The name of the first file that has it.
    first_file: str = ""
    # Tags belong to the row, and a resource's can change within the month.
    by_values: dict[Values, float] = field(default_factory=dict)


@dataclass
class FileSummary:
    """Enough of one file to tell whether another is a copy of it."""

    name: str
    layout: str
    rows: int = 0
    total: float = 0
    # The same for two files only if they have the same resources and days.
    contents: int = 0
    accounts: set[str] = field(default_factory=set)
    days: set[date] = field(default_factory=set)


@dataclass
class Month:
    # By account and resource.
    charges: dict[tuple[str, str], Charges] = field(default_factory=dict)
    # By day, and by whether every key had a value.
    by_day: dict[tuple[date, bool], float] = field(default_factory=lambda: defaultdict(float))
    currencies: set[str] = field(default_factory=set)
    # The number of rows of each other cloud.
    left_out: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    files: list[FileSummary] = field(default_factory=list)
    files_sharing_resources: set[tuple[str, str]] = field(default_factory=set)
    # The measured keys that some file has, and the names of all of the files' tags.
    keys_found: set[str] = field(default_factory=set)
    tag_names: set[str] = field(default_factory=set)
    has_tag_map: bool = False


@dataclass(frozen=True)
class Bill:
    month: str
    other_months: list[str]
    basis: str
    keys: list[str]
    content: Month
    warnings: list[str]
