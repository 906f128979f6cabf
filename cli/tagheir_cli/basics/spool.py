"""Results that wait on disk, so that memory does not grow with the number of accounts."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from os import SEEK_END
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")


class Shelf(Generic[T]):
    """Safe to use from several threads."""

    def __init__(self) -> None:
        # It has no name, so nobody else can put a pickle in it.
        self._file, self._lock = tempfile.TemporaryFile(), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, item: T) -> int:
        """Returns the number to get it back by."""
        with self._lock:
            position = self._file.seek(0, SEEK_END)
            pickle.dump(item, self._file)
        return position

    def get(self, position: int) -> T:
        with self._lock:
            self._file.seek(position)
            item: T = pickle.load(self._file)
        return item


class Spool(Generic[T]):
    """Items that can only be added, and read through in order."""

    def __init__(self) -> None:
        self._shelf, self._positions, self._count = Shelf[list[T]](), list[int](), 0

    def extend(self, items: Iterable[T]) -> None:
        rest = iter(items)
        while batch := list(islice(rest, 1000)):
            self._positions.append(self._shelf.put(batch))
            self._count += len(batch)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[T]:
        return (item for position in self._positions for item in self._shelf.get(position))
