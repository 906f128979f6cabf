"""Reads a list of ids with a call that fails altogether if one of them does not exist."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tagheir.aws.errors import AwsError, Fault

T = TypeVar("T")
Read = Callable[[list[str]], Iterable[T]]


def read_existing(
    read: Read[T], ids: Sequence[str], by_listing: Read[T] | None = None, patience: int = 4
) -> list[T]:
    """What `read` gives for the ids that exist.

    Each missing id costs at least one more call. So after `patience` failures, the rest are read
    `by_listing`, which may be slow but does not mind what is missing.
    """
    found: list[T] = []
    pending, failures = [list(ids)] if ids else [], 0
    while pending:
        if by_listing and failures >= patience:
            return [*found, *by_listing([name for some in pending for name in some])]
        some = pending.pop()
        try:
            found += list(read(some))
        except AwsError as error:
            if error.fault is not Fault.NOT_FOUND:
                raise
            failures += 1
            if named := error.named(some):
                parts = [[name for name in some if name not in named]]
            else:
                half = len(some) // 2
                parts = [some[half:], some[:half]] if half else []
            pending += filter(None, parts)
    return found
