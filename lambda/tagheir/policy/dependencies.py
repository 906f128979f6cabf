"""Which keys each key is worked out from."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from tagheir.policy.model import Policy


def find_cycle(policy: Policy) -> list[str] | None:
    """Keys of which each needs the next. The first is also the last."""
    try:
        TopologicalSorter({key: sorted(read) for key, read in needs_of(policy).items()}).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return None


def needs_of(policy: Policy) -> dict[str, set[str]]:
    """For each key that the policy sets, the keys that it reads to do so."""
    needs: dict[str, set[str]] = {}
    for key, template in policy.defaults.items():
        needs.setdefault(key, set()).update(keys_read(policy, template.variables))
    for rule in (*policy.rules, *policy.fallbacks):
        for key, template in rule.tags.items():
            variables = (*rule.match, *template.variables)
            needs.setdefault(key, set()).update(keys_read(policy, variables))
    return needs


def keys_read(policy: Policy, variables: Iterable[str]) -> Iterator[str]:
    for variable in variables:
        family, _, key = variable.partition(":")
        if family == "tag":
            yield policy.keys.meant_by(key)
        elif family == "table":
            for template in policy.tables[key.partition(".")[0]].by.values():
                yield from keys_read(policy, template.variables)
