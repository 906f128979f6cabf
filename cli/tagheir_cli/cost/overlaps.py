"""Whether a month's files hold each charge once, where no manifest has said so."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from tagheir_cli.basics.errors import Failure
from tagheir_cli.cost.bill import FileSummary, Month

# A file's endings, and what a browser adds to a second download.
_ENDINGS = re.compile(r"( \(\d+\))?(\.(snappy|parquet|csv|gz|zip)( \(\d+\))?)+$")
# A chunk's number. The end of a date is not one.
_NUMBERED = re.compile(r"(.*\D)(?<!\d{4}-\d\d-)(\d{1,5})")


def check_no_overlap(month: Month) -> None:
    for one, other in combinations(month.files, 2):
        if one.delivery and one.delivery == other.delivery:
            continue
        if one.accounts & other.accounts and _look_like_copies(one, other, month):
            raise Failure(
                f"{one.name} and {other.name} seem to hold the same usage of account "
                f"{min(one.accounts & other.accounts)}, which would be counted twice. Give one "
                "export for each account: its whole folder, with the manifests."
            )


def _look_like_copies(one: FileSummary, other: FileSummary, month: Month) -> bool:
    is_alike = (one.rows, one.contents) == (other.rows, other.contents)
    if (
        is_alike and math.isclose(one.total, other.total, rel_tol=1e-12)
    ) or one.layout != other.layout:
        return True
    if _bare(one).rpartition("/")[2] == _bare(other).rpartition("/")[2]:
        return True
    # Chunks of one delivery share resources and days. Files that are not must not.
    series = [
        found[1] if (found := _NUMBERED.fullmatch(_bare(file))) else file.name
        for file in (one, other)
    ]
    have_a_resource_in_common = (one.name, other.name) in month.files_sharing_resources
    is_apart = series[0] != series[1] or one.delivery != other.delivery
    return is_apart and have_a_resource_in_common and bool(one.days & other.days)


def missing_chunks(names: list[str]) -> Iterator[str]:
    numbers = defaultdict(set)
    for found in filter(None, (_NUMBERED.fullmatch(_ENDINGS.sub("", name)) for name in names)):
        numbers[found[1]].add(int(found[2]))
    for series, present in numbers.items():
        if len(present) > 1 and (missing := set(range(min(present), max(present))) - present):
            yield f"chunk {min(missing)} of {series}* is not there, so the month may be incomplete."


def _bare(file: FileSummary) -> str:
    return _ENDINGS.sub("", file.name)
