"""What a check says."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    detail: str
    # Only a failure has one.
    remedy: str | None = None


Check = Callable[[], Finding]
