"""Reads each owner once, however many resources it has."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws
from tagheir.model import Gap

T = TypeVar("T")


@dataclass
class OwnerCache:
    """Lives for seconds: owners' tags are never kept from one invocation to the next."""

    aws: Aws
    # The EKS clusters whose Kubernetes API may be read.
    clusters: Collection[str] = ()
    memory: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, subject: str, read: Callable[..., T], *arguments: Hashable) -> T | Gap:
        """`read(aws, *arguments)`, remembered. If AWS fails it, the gap that `subject` leaves."""
        key = (read, *arguments)
        if key not in self.memory:
            try:
                self.memory[key] = read(self.aws, *arguments)
            except AwsError as error:
                self.memory[key] = error.as_gap(subject)
        result: T | Gap = self.memory[key]
        return result
