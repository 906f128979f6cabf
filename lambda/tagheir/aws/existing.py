"""Reads a list of ids with a call that fails altogether if one of them does not exist."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tagheir.aws.errors import AwsError, Fault

T = TypeVar("T")


def read_existing(
    read: Callable[[list[str]], Iterable[T]], ids: Sequence[str], code_ends: str = ""
) -> list[T]:
    """What `read` gives for the ids that exist. `code_ends` narrows which errors mean that."""
    found: list[T] = []
    pending = [list(ids)] if ids else []
    while pending:
        some = pending.pop()
        try:
            found += list(read(some))
        except AwsError as error:
            if error.fault is not Fault.NOT_FOUND or not error.code.endswith(code_ends):
                raise
            if named := error.named(some):
                parts = [[name for name in some if name not in named]]
            else:
                half = len(some) // 2
                parts = [some[half:], some[:half]] if half else []
            pending += filter(None, parts)
    return found
