"""A cached property for values that take a call to AWS."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

T = TypeVar("T")


class lazy(Generic[T]):
    """Like `functools.cached_property`, which in Python 3.11 has one lock for all instances.

    Under that lock, threads that work on different accounts would wait for each other's calls.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            # Read from the class, as `abc` does with each attribute.
            return cast(T, self)
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
