"""What a check says."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    detail: str
    # Only a failure has one.
    remedy: str | None = None
    # Worth a look, though nothing is broken.
    warnings: tuple[str, ...] = ()


Check = Callable[[], Finding]
