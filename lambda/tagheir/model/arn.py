"""Amazon Resource Names."""

from typing import NamedTuple


class Arn(NamedTuple):
    partition: str
    service: str
    region: str
    account: str
    # All that follows the account, such as `instance/i-0abc1234`. It may hold colons.
    resource: str

    @classmethod
    def parse(cls, text: str) -> "Arn | None":
        scheme, *parts = text.split(":", 5)
        return cls(*parts) if scheme == "arn" and len(parts) == 5 else None

    def is_in(self, account: str, region: str) -> bool:
        """Some ARNs leave the account or the Region out, and then cannot contradict it."""
        return self.account in ("", account) and self.region in ("", region)


# The start of the name of a Region that is not in the commercial partition.
_PARTITIONS = {"cn-": "aws-cn", "us-gov-": "aws-us-gov", "eusc-": "aws-eusc"}


def partition_of(region: str) -> str:
    return next((name for start, name in _PARTITIONS.items() if region.startswith(start)), "aws")
