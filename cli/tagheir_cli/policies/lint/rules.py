"""Rules that can never take effect."""

import re
from collections.abc import Iterator, Sequence

import botocore.session

from tagheir.policy import Policy, Rule
from tagheir.policy.document import Path
from tagheir.policy.errors import suggest
from tagheir.policy.model import matches_any


def check(policy: Policy) -> Iterator[tuple[Path, str]]:
    rules = (*policy.rules, *policy.fallbacks)
    for position, rule in enumerate(rules):
        yield from _unmatchable(rule)
        if not rule.skip:
            # A skip rule wins wherever it stands.
            rivals = [*(other for other in rules if other.skip), *rules[:position]]
            yield from _shadowed(policy, rule, [other for other in rivals if _covers(other, rule)])


def _unmatchable(rule: Rule) -> Iterator[tuple[Path, str]]:
    if rule.skip and "creator" in rule.match:
        cause = "only one event knows the creator, so a sweep will not skip this. Match a tag."
        yield (*rule.path, "match", "creator"), cause
    for glob in rule.match.get("account", ()):
        if not re.fullmatch(r"[0-9?]{12}|(?=.*[*\[])[0-9?*\[\]!-]+", glob):
            cause = f"{glob!r} matches no account. An id has 12 digits, leading zeros included."
            yield (*rule.path, "match", "account"), cause
    for glob in rule.match.get("region", ()):
        session = botocore.session.get_session()
        partitions = session.get_available_partitions()
        regions = [name for p in partitions for name in session.get_available_regions("ec2", p)]
        if not any(matches_any(region, [glob]) for region in regions):
            cause = f"{glob!r} matches no Region that this boto3 knows. {suggest(glob, regions)}"
            yield (*rule.path, "match", "region"), cause


def _shadowed(policy: Policy, rule: Rule, covering: Sequence[Rule]) -> Iterator[tuple[Path, str]]:
    if skipping := next((other for other in covering if other.skip), None):
        cause = f"this never applies: {skipping.label} skips all that it matches. Narrow that one."
        yield rule.path, cause
        return
    for key in rule.tags:
        first = next((other for other in covering if _always_sets(policy, other, key)), None)
        if first and first.match == rule.match:
            value = "the same" if first.tags[key] == rule.tags[key] else "a different"
            cause = f"{first.label} has the same match and {value} value, and wins. Keep one."
            yield (*rule.path, "tags", key), cause
        elif first:
            cause = f"this is never used: {first.label} matches all that this does, and wins."
            yield (*rule.path, "tags", key), f"{cause} Put the narrower one first."


def _covers(wide: Rule, narrow: Rule) -> bool:
    return all(
        name in narrow.match and all(_is_within(glob, globs) for glob in narrow.match[name])
        for name, globs in wide.match.items()
    )


def _is_within(glob: str, globs: Sequence[str]) -> bool:
    if not re.search(r"[*?\[]", glob):
        return matches_any(glob, globs)
    # Only a `*` can stand for whatever another glob's wildcards stand for.
    return glob in globs or matches_any(glob, [g for g in globs if not re.search(r"[?\[]", g)])


def _always_sets(policy: Policy, rule: Rule, key: str) -> bool:
    """If a rule may come up with no real value, the next one has its turn."""
    if (template := rule.tags.get(key)) is None:
        return False
    spec = policy.keys.spec(key)
    if (value := template.literal) is not None:
        return spec.spelling(value) is not None and not policy.keys.is_placeholder(key, value)
    has_fallbacks = all(isinstance(part, str) or part.fallback for part in template.parts)
    return has_fallbacks and key not in policy.keys.declared
