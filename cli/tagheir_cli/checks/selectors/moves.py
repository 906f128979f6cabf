"""Warns where plans would move resources into or out of a selector."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tagheir.model import Resource, kinds
from tagheir.planner import Plan
from tagheir.policy import Policy
from tagheir_cli.basics.terminal import counted
from tagheir_cli.checks.selectors.selector import Selector


def moves(selectors: Iterable[Selector], plans: Sequence[Plan], policy: Policy) -> Iterator[str]:
    by_key = defaultdict(list)
    for plan in plans:
        for change in plan.changes:
            by_key[change.key].append(plan)
    for selector in selectors:
        touched = {id(plan): plan for key in selector.keys for plan in by_key.get(key, ())}
        moved = defaultdict(list)
        for plan in touched.values():
            if plan.resource.kind in selector.kinds:
                is_in = selector.selects(plan.lineage, plan.tags_after)
                if is_in != selector.selects(plan.lineage, plan.resource.tags):
                    moved["into" if is_in else "out of"].append(plan)
        for direction, some in sorted(moved.items()):
            amount = _amount([plan.resource for plan in some], plans)
            cause = _cause(selector, some, policy)
            yield f"this moves {amount} {direction} {selector.label}{cause}"


def exclude_line(policy: Policy, keys: Iterable[str]) -> str:
    """The policy's `inherit.exclude` with these keys added. Each is a glob that matches itself."""
    globs = ["".join(f"[{c}]" if c in "*?[" else c for c in key) for key in sorted(keys)]
    listed = json.dumps(list(dict.fromkeys([*policy.exclude, *globs])), ensure_ascii=False)
    return f"`exclude: {listed}` under `inherit:` (inherit.exclude)"


def _amount(moved: Sequence[Resource], plans: Sequence[Plan]) -> str:
    """An instance counts for the size of its volumes, which a backup of it includes."""
    attached = {child for resource in moved for child in resource.children}
    sized = {r.ref: r.size_gib for r in moved}
    sized |= {p.resource.ref: p.resource.size_gib for p in plans if p.resource.ref in attached}
    by_kind = Counter(resource.kind for resource in moved)
    amount = " and ".join(counted(by_kind[kind], kind) for kind in kinds.in_order(by_kind))
    return f"{amount} ({gib:,} GiB)" if (gib := sum(sized.values())) else amount


def _cause(selector: Selector, plans: Sequence[Plan], policy: Policy) -> str:
    changes = [c for plan in plans for c in plan.changes if c.key in selector.keys]
    inherited = {c.key for c in changes if c.offer and c.offer.origin.inherited}
    advice = f". To prevent it, put {exclude_line(policy, inherited)}" if inherited else ""
    return f", by the tag {', '.join(sorted({c.key for c in changes}))}{advice}."
