"""The keys that a policy gives to everything in an account, going by the account alone."""

from collections.abc import Sequence
from dataclasses import replace

from tagheir.model import Lineage, Owner, Resource, kinds
from tagheir.model.owner_types import ACCOUNT
from tagheir.planner import Planner
from tagheir.policy import Policy
from tagheir.policy.model import Rule
from tagheir.policy.template import Template
from tagheir_cli.cost.values import real_values


def keys_by_account(
    policy: Policy, measured: Sequence[str], account: str, name: str, levels: Sequence[Owner]
) -> set[str]:
    """`levels` are the account and its units, if a plan has read them."""
    known = {"account", *(["account.name"] if name or levels else []), *(["ou"] if levels else [])}

    def by_account(rules: Sequence[Rule]) -> tuple[Rule, ...]:
        def fits(rule: Rule, template: Template) -> bool:
            # A value that every account gets says nothing about who owns this one.
            return set() < {*rule.match, *_inputs(policy, template)} <= known

        return tuple(
            replace(rule, tags=tags)
            for rule in rules
            if (tags := {key: value for key, value in rule.tags.items() if fits(rule, value)})
        )

    # It has no parent or owner, so that only those rules can give it a tag.
    blank = Resource("", kinds.SECURITY_GROUP, {}, account)
    rules, fallbacks = by_account(policy.rules), by_account(policy.fallbacks)
    if not (rules or fallbacks):
        return set()
    narrowed = replace(
        policy,
        resources=(blank.kind,),
        inherit_from=(),
        defaults={},
        rules=rules,
        fallbacks=fallbacks,
    )
    owners = tuple(levels) or (Owner(ACCOUNT, account, title=name),)
    tags = Planner(narrowed).plan(Lineage(blank, owners=owners)).tags_after
    values = real_values(policy.keys, measured, tags)
    return {key for key, value in zip(measured, values, strict=True) if value}


def _inputs(policy: Policy, template: Template) -> set[str]:
    """The variables that it reads. A table stands for those that it is looked up by."""
    names = set()
    for variable in template.variables:
        family, _, cell = variable.partition(":")
        if family == "table" and (table := cell.partition(".")[0]) in policy.rows:
            names |= {name for by in policy.tables[table].by.values() for name in by.variables}
        else:
            names.add(variable)
    return names
