"""What has been read before, and so need not be read again just to fill a missing key."""

from collections.abc import Hashable, MutableMapping
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from tagheir.aws.outages import Outages

Store = MutableMapping[Hashable, Any]


def new_store() -> Store:
    """Bounded, at about 40 MB of resources. Forgetting only costs calls."""
    return LRUCache(30_000)


@dataclass(frozen=True)
class Memory:
    """The owners and parents that one sweep, or one batch of events, has read so far.

    They may have changed since. They can fill a missing key or show that nothing is needed, but a
    value is replaced or removed only after a fresh read.
    """

    earlier: Store = field(default_factory=new_store)
    # What can never change, such as a launch template's version. It is as good as fresh.
    permanent: Store = field(default_factory=new_store)
    # Off when following a change, which a listing that lags behind edits would not show yet.
    allows_lagging_reads: bool = True
    outages: Outages = field(default_factory=Outages)
