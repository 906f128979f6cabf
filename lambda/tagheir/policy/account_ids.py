"""Account ids in a table, after a spreadsheet has taken them for numbers."""

import re
from decimal import Decimal
from typing import NamedTuple

from tagheir.policy.errors import PolicyError

_DIGITS = 12
# As a spreadsheet shows a number, or as AWS's console groups an id.
_WHOLE_NUMBER = re.compile(
    r"'?([0-9]{1,12}|[0-9]{1,4}(?:[-,. \u00a0\u202f][0-9]{3,4}){2,3})(?:[.,]00?)?"
)
_SCIENTIFIC = re.compile(r"[0-9](?:[.,][0-9]{1,20})?[eE]\+?[0-9]{1,2}")


def restored(cell: str) -> str:
    """The id that the cell holds, if none of its digits is lost. Otherwise the cell as it is."""
    digits = cell
    if whole := _WHOLE_NUMBER.fullmatch(cell):
        digits = re.sub("[^0-9]", "", whole[1])
    elif (number := _number(cell)) and _last_place(number) <= 1:
        digits = str(int(number))
    return digits.zfill(_DIGITS) if digits.isdecimal() else cell


class RoundedId(NamedTuple):
    """A cell such as 4.44455E+11."""

    number: Decimal
    error: PolicyError

    @classmethod
    def found_in(cls, cell: str, column: str, line: int) -> "RoundedId | None":
        if (number := _number(cell)) is None:
            return None
        cause = (
            f"{cell!r} under {column!r} is an account's id that a spreadsheet has rounded, and its "
            "last digits are lost. Format that column as text, enter the ids again, and save."
        )
        return cls(number, PolicyError(cause, line))

    def may_have_been(self, account: str) -> bool:
        is_id = len(account) == _DIGITS and account.isdecimal()
        return is_id and 2 * abs(int(account) - self.number) <= _last_place(self.number)


def _number(cell: str) -> Decimal | None:
    return Decimal(cell.replace(",", ".")) if _SCIENTIFIC.fullmatch(cell) else None


def _last_place(number: Decimal) -> Decimal:
    """What the last digit that is shown is worth."""
    return Decimal(10) ** int(number.as_tuple().exponent)
