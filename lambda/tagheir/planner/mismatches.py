"""For `explain`: why a rule does not match a resource, and which row of a table a value is from."""

import re
from collections.abc import Iterator, Sequence

from tagheir.planner.plan import Decision, Mismatch
from tagheir.planner.variables import Variables
from tagheir.policy import Rule
from tagheir.policy.model import matches_any
from tagheir.policy.variables import variable_for


def mismatches(rules: Sequence[Rule], variables: Variables) -> Iterator[Mismatch]:
    """One for each condition that fails."""
    for rule in rules:
        for name, globs in rule.match.items():
            holds, gap = variables.holds(name, globs)
            if holds:
                continue
            row, key = variable_for(name)
            subject = f"the {row.match_field} key {key}" if key else str(row.match_field)
            subject = f"the tag {key}" if name.startswith(("tag:", "given:")) else subject
            value, wanted = variables.compared(name).value, " or ".join(map(repr, globs))
            found = f"is {value!r}" if value is not None else "has no value"
            found = "is another" if row.matches and not gap else found
            reason = f"{subject} {f'is unknown ({gap.reason})' if gap and value is None else found}"
            near_miss = _near_miss(variables, key, value, globs)
            yield Mismatch(rule.label, f"{reason}, and the rule wants {wanted}", near_miss)


def table_rows(decisions: Sequence[Decision], variables: Variables) -> Iterator[tuple[str, str]]:
    policy = variables.ancestry.policy
    for key, offer in ((decision.key, decision.offer) for decision in decisions):
        templates = {rule.label: template for rule, template in policy.setters.get(key, ())}
        templates |= {"default": policy.defaults[key]} if key in policy.defaults else {}
        template = templates.get(offer.source) if offer and offer.value is not None else None
        for name in template.variables if template else ():
            family, _, cell = name.partition(":")
            if family == "table" and variables.value_of(name).value is not None:
                table = cell.partition(".")[0]
                spec, values = policy.tables[table], variables.looked_for(table)[0] or ()
                row = ", ".join(f"{by} is {v!r}" for by, v in zip(spec.by, values, strict=True))
                yield key, f"{spec.file}, the row where {row}"


def _near_miss(
    variables: Variables, key: str, value: str | None, globs: Sequence[str]
) -> str | None:
    if value is not None:
        is_near = matches_any(_loose(value), map(_loose, globs))
        return f"{value!r} differs only in case, spaces or punctuation" if is_near else None
    present = {*variables.resource.tags, *(k for owner in variables.owners for k in owner.tags)}
    similar = sorted(other for other in present - {key} if key and _loose(other) == _loose(key))
    return f"there is a tag {similar[0]}, whose key is spelt differently" if similar else None


def _loose(text: str) -> str:
    return re.sub(r"[\s_.-]", "", text.casefold())
