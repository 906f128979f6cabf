"""Keys that are named in one place and spelt differently, or cannot work, in another."""

from collections.abc import Iterator

from tagheir.policy import Policy
from tagheir.policy.document import Path
from tagheir.policy.keys import folded
from tagheir.tags.marker import is_marker
from tagheir.tags.protected import is_protected


def check(policy: Policy) -> Iterator[tuple[Path, str]]:
    rules = (*policy.rules, *policy.fallbacks)
    named: list[tuple[Path, str]] = [(("keys", key), key) for key in policy.keys.declared]
    named += [(("defaults", key), key) for key in policy.defaults]
    named += [((*rule.path, "tags", key), key) for rule in rules for key in rule.tags]
    for field, keys in (("required", policy.required), ("enforce", policy.enforce)):
        named += [((field, index), key) for index, key in enumerate(keys)]
    spellings: dict[str, str] = {}
    for path, key in named:
        if (first := spellings.setdefault(folded(policy.keys.meant_by(key)), key)) != key:
            yield path, f"to AWS, {key!r} and {first!r} are different keys. Spell them alike."
        if path[0] == "enforce" and (is_protected(key) or is_marker(key)):
            yield path, f"{key!r} is protected and never written, so it cannot be enforced."
    if policy.prune and not policy.track:
        yield ("prune",), "`prune` does nothing with `track: false`."
