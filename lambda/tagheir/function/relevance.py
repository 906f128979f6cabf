"""Which changes to tags cannot matter under a policy, and so cost no call."""

from tagheir.events.work import Hint, SweepRequest
from tagheir.function.messages import Item
from tagheir.model.owner_types import OWNER_TYPES
from tagheir.planner.inheritance import why_not_inherited
from tagheir.policy import Policy
from tagheir.policy.keys import folded, is_settable


def bears_on(policy: Policy, work: Item) -> bool:
    if isinstance(work, Hint) or work.scope is None:
        return True
    tags = work.tags_set if isinstance(work, SweepRequest) else ()
    if tags and not any(_may_matter(policy, key, value) for key, value in tags):
        return False
    if work.scope.is_of_resources:
        return work.scope.owner in policy.kinds_that_matter
    return OWNER_TYPES[work.scope.owner].by_default or work.scope.owner in policy.owners_to_read


def _may_matter(policy: Policy, key: str, value: str) -> bool:
    # Protected keys name owners, and the marker says what is ours.
    if not is_settable(key) or policy.keys.meant_by(key) != key:
        return True
    read = (name.partition(":")[2] for name in policy.variables)
    if folded(key) in map(folded, (*policy.named_keys, *read)):
        return True
    return not all(why_not_inherited(policy, kind, key, value) for kind in policy.resources)
