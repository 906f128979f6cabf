"""What the four services' selectors have in common."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from tagheir.model import Lineage, Tags

# A key, and its value or None for any.
TagTest = tuple[str, str | None]


@dataclass(frozen=True)
class Selector:
    """Something in the account that picks resources by their tags."""

    # Such as "the AWS Backup selection".
    title: str
    name: str
    id: str
    kinds: Collection[str]
    # The keys that its choice depends on.
    keys: Collection[str]
    # Whether it would pick the lineage's resource if that had these tags.
    selects: Callable[[Lineage, Tags], bool]

    @property
    def label(self) -> str:
        return f"{self.title} {self.name!r} ({self.id})" if self.name else f"{self.title} {self.id}"


def has_any(tags: Tags, tests: Iterable[TagTest]) -> bool:
    return any(key in tags and value in (None, tags[key]) for key, value in tests)


def by_any_tag(
    title: str, name: str, id: str, kinds: Collection[str], tests: list[TagTest], excludes: bool
) -> Selector:
    """One that picks what has any of these tags or, with `excludes`, what has none of them."""
    keys = {key for key, _ in tests}
    return Selector(title, name, id, kinds, keys, lambda _, tags: has_any(tags, tests) != excludes)
