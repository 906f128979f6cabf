"""The words for the planner's causes, which the function's log and the command both show."""

import json
from collections.abc import Callable, Collection, Mapping

from tagheir.planner import Cause, Decision, Plan, Why
from tagheir.policy import Policy
from tagheir.tags.cost_keys import seems_to_act

REMOVE_LEFTOVERS = "tagheir undo --leftovers"
WHILE_UNGUARDED = "cost keys are still added and changed, and no inherited tag is removed"
_NOT_OFFERED = "written by tagheir, and no owner or rule gives it now"


def _contested(cause: Cause) -> str:
    return f"{cause.detail} (or set `contested: [{', '.join([*cause.listed, cause.subject])}]`)"


def _looked_for(cause: Cause) -> str:
    found = f"an empty {cause.detail!r}" if cause.why is Why.EMPTY_CELL else "no row"
    return f"the table {cause.subject} has {found} for {', '.join(map(repr, cause.listed))}"


def _no_room(cause: Cause) -> str:
    kept = f", and {cause.detail} are kept for Karpenter to name the node" if cause.detail else ""
    return f"no room: AWS allows {cause.subject} tags{kept}"


# A text can use the cause's {subject}, {detail} and {because}.
_SENTENCES: dict[Why, str | Callable[[Cause], str]] = {
    Why.KIND_NOT_LISTED: "the policy's `resources` does not list {subject}",
    Why.CONTESTED: _contested,
    Why.CONTESTED_AND_TAGGED: lambda cause: (
        f"{_contested(cause)}. `tagheir undo ID` removes what tagheir wrote"
    ),
    Why.SKIPPED_BY_RULE: "rule {subject} skips it",
    Why.MAY_BE_SKIPPED_BY_RULE: "rule {subject} might skip it, and {detail}",
    Why.MISSING: "the key is missing",
    Why.OLD_VALUE_IS_OURS: "tagheir wrote the old value",
    Why.OLD_VALUE_IS_LAUNCH_COPY: "the tag was copied at launch, and follows its owner or a rule",
    Why.OLD_VALUE_IS_PLACEHOLDER: "the old value is a placeholder",
    Why.ENFORCED: "the key is enforced",
    Why.RESPELT: "the spelling is corrected",
    Why.NO_LONGER_OFFERED: _NOT_OFFERED,
    Why.UP_TO_DATE: "written by tagheir, and up to date",
    Why.LAUNCH_COPY_UP_TO_DATE: "copied at launch, and up to date",
    Why.LAUNCH_COPY_STAYS: "copied at launch, so it stays although its owner does not give it now",
    Why.FROM_CREATION: "written by tagheir when the resource was created, and never changed",
    Why.SOURCE_UNKNOWN: "written by tagheir; {detail}",
    Why.PRUNE_IS_OFF: f"{_NOT_OFFERED}, but the policy says `prune: false`",
    Why.ENFORCED_KEY_NOT_PRUNED: f"{_NOT_OFFERED}, but an enforced key is never pruned",
    Why.LEFTOVER: "written by tagheir, and left as it is: {because}",
    Why.NOT_INHERITED_NOW: "the key is not inherited now ({because})",
    Why.MEMBERS_DISAGREE: "the members of {subject} disagree on it",
    Why.NO_RULE_NOW: "no rule or default gives it now",
    Why.OWNER_MAY_HAVE_IT: lambda cause: f"{cause.subject or 'its parent'} may still have it",
    Why.OWNER_NOT_LISTED: "it may be from {subject}, which `inherit.from` does not list",
    Why.FOREIGN: "set by somebody else",
    Why.FOREIGN_AND_SAME: "somebody else set the same value",
    Why.FOREIGN_BEATS_DEFAULT: "set by somebody else, whose value a default or a fallback never "
    "replaces",
    Why.FOREIGN_BEATS_PLACEHOLDER: "set by somebody else; a placeholder replaces nothing",
    Why.FOREIGN_BEATS_RULE: "set by somebody else; a rule replaces it only if the key is in "
    "`enforce`",
    # `enforce` is not advised here. It would give every team's nodes their cluster's `Team`.
    Why.FOREIGN_BEATS_OWNER: "set by somebody else, and kept as the more specific value",
    Why.FOREIGN_OR_FROM_LAUNCH: "it was not its owner's value when tagheir first saw it, so it "
    "counts as somebody else's; to replace it, delete the tag or list the key in `enforce`, and "
    "run `tagheir apply`",
    Why.FOREIGN_PLACEHOLDER: "a placeholder set by somebody else; list the key in `enforce` to "
    "replace it",
    Why.FOREIGN_NOT_ALLOWED: "set by somebody else, and not one of the key's `values`",
    Why.FOREIGN_MISSPELT: "misspelt by somebody else; list the key in `enforce` to correct it",
    Why.ALIAS: "set by somebody else, and stands for {subject}",
    Why.ALIASES_DISAGREE: lambda cause: (
        f"{' and '.join(cause.listed)} stand for {cause.subject} and disagree, "
        "so they supply nothing"
    ),
    Why.PROTECTED: "protected: never written, removed or passed on",
    Why.PROTECTED_ON_OWNER: "protected: AWS or a controller acts on it",
    Why.EXCLUDED: "in inherit.exclude",
    Why.NOT_INCLUDED: "not in inherit.include",
    Why.NAME_NOT_INCLUDED: "Name is inherited only if inherit.include lists it",
    Why.WITHHELD: "withheld: {detail}. It is inherited only if inherit.include lists it",
    Why.NOT_A_COST_KEY: "not a cost key",
    Why.PASSED_OVER: lambda cause: (
        f"not a cost key. To inherit it, {_how_to_inherit(cause.subject, cause.listed)}"
    ),
    Why.NOT_PROPAGATED: "the Auto Scaling group marks this key as not propagated",
    Why.UNKNOWN: "{detail}",
    Why.VALUE_NOT_ALLOWED: "{subject!r} is not one of the key's `values`",
    Why.EMPTY_VARIABLE: "${{{subject}}} has no value and no fallback",
    Why.NOTHING_TO_LOOK_UP: "there is nothing to look for in the table {subject}: {because}",
    Why.NO_ROW: _looked_for,
    Why.EMPTY_CELL: _looked_for,
    Why.GUARDED_INTO: "held back: it would move the resource into {subject}",
    Why.GUARDED_OUT_OF: "held back: it would move the resource out of {subject}",
    Why.SELECTORS_UNREAD: "held back: the selectors of {subject} cannot be read",
    Why.NOT_WRITABLE: "the deployment's `writable_keys` does not list it",
    Why.AWAITS_COUNT_OF_REWRITES: "held back until the number of rewrites is known to be within "
    "max_rewrites",
    Why.KOPS_NAME: "kOps finds its resources by Name, so it is never replaced",
    Why.AWS_WOULD_REFUSE: "{detail}",
    Why.AWS_REFUSED: "AWS refused: {detail}",
    Why.OTHER_CASE: "the resource has {subject!r}, which differs only in letter case",
    Why.NO_ROOM: _no_room,
    Why.FIGHT_GIVEN_UP: "something keeps removing or resetting this tag, so tagheir has stopped "
    "putting it back. See Fights in docs/runbook.md",
    Why.STRIPPED_BY_TERRAFORM: "it was removed from the root volume of an instance that Terraform "
    "launched, so it is not put back. Set it in the instance's `volume_tags` or "
    "`root_block_device`",
    Why.WRITTEN_BY_US: "written by tagheir",
    Why.OWNERS_VALUE: "a rule had replaced the value that was copied at launch",
    Why.MARKER_OF_LATER_RELEASE: "a later release wrote its marker; upgrade tagheir to undo it",
    Why.NAME_USED_AGAIN: "another resource had this name when that was written",
    Why.ADDED_BY_RUN: "it was not there before",
    Why.VALUE_BEFORE_RUN: "its earlier value",
    Why.EDITED_SINCE_RUN: "edited since, and left as it is",
    Why.ONLY_OLD_POLICY_SETS_IT: "only the old policy sets it",
    Why.POLICY_CHANGED: "the policy has changed",
    Why.POLICY_CHANGED_BEFORE_WRITE: "the policy has changed, and the old one's value was never "
    "written",
}


def sentence(cause: Cause) -> str:
    if callable(words := _SENTENCES[cause.why]):
        return words(cause)
    because = cause.because and sentence(cause.because)
    return words.format(subject=cause.subject, detail=cause.detail, because=because)


def why_skipped(plan: Plan) -> str | None:
    return sentence(plan.skipped) if plan.skipped else None


def described(decision: Decision) -> dict[str, str | None]:
    """A decision as the log and `--output json` have it."""
    offer = decision.offer
    return {
        "key": decision.key,
        "action": decision.action,
        "old": decision.old,
        "new": decision.new,
        "offered": offer.value if offer else None,
        "source": offer.source if offer else None,
        "reason": sentence(decision.cause),
    }


def about_passed_over(policy: Policy, counts: Mapping[str, int]) -> str:
    """`counts` has the commonest keys first, each with the resources that did not get it."""
    listed = ", ".join(f"{key} ({count:,})" for key, count in counts.items())
    example = next((key for key in counts if not seems_to_act(key)), "KEY")
    return (
        f"owners have keys that are not cost keys, and so are not inherited: {listed}. "
        f"To inherit one, {_how_to_inherit(example, policy.keys.declared)}"
    )


def _how_to_inherit(key: str, declared_keys: Collection[str]) -> str:
    """It does not advise `include`, which would drop the cost keys and lift the guard."""
    entry = f"{json.dumps(key, ensure_ascii=False)}: {{}}"
    if declared_keys:
        return f"add `{entry}` under the policy's `keys`"
    return f"add `keys: {{{entry}}}` to the policy"
