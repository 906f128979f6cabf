"""What `init` writes: the policy's text, and the lines that explain it."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from tagheir.policy import Policy
from tagheir.policy.keys import folded
from tagheir.policy.text import SSM_STANDARD_LIMIT
from tagheir.tags.cost_keys import is_cost_key
from tagheir_cli.basics.terminal import counted, examples_of, text
from tagheir_cli.cost.kinds_to_add import KindToAdd, policy_line
from tagheir_cli.first_policy.candidates import Candidate
from tagheir_cli.report.spellings import USUAL_PLACEHOLDERS, other_spellings
from tagheir_cli.views.cost_wording import money
from tagheir_cli.views.policy import as_comments, as_yaml

_EXAMPLES = 3


def policy_text(
    chosen: Sequence[Candidate], added: Sequence[KindToAdd], others: Sequence[KindToAdd]
) -> str:
    """`others` are the kinds that were not `added`. A list of values goes if SSM has no room."""
    whole = "\n".join(_parts(chosen, added, others, lists_values=True))
    if len(whole.encode()) <= SSM_STANDARD_LIMIT and "{{" not in whole:
        return whole
    return "\n".join(_parts(chosen, added, others, lists_values=False))


def _parts(
    chosen: Sequence[Candidate],
    added: Sequence[KindToAdd],
    others: Sequence[KindToAdd],
    lists_values: bool,
) -> Iterator[str]:
    yield "# `tagheir plan --policy policy.yaml` shows what this policy does.\nversion: 2\n"
    yield as_comments(
        [
            "Every resource should have these keys. It inherits them from its owners, along with "
            "any other cost key, and `tagheir report` says where they are still missing."
        ]
    ) + as_yaml({"required": [each.key for each in chosen]})
    cautions = (f"{each.key}: {each.caution}."[:300] for each in chosen if each.caution)
    yield as_comments(
        [
            "Each key is written as it is spelt here. Its aliases, and the key in any other case, "
            "count as the same key.",
            *(caution.replace("{{", "{ {") for caution in cautions),
        ]
    ) + as_yaml({"keys": {each.key: _declaration(each, lists_values) for each in chosen}})
    if added:
        yield f"# The kinds of resource to tag.\n{policy_line(Policy().resources, added)}\n"
    if others:
        yield (
            "# The bill has unallocated cost on other kinds too, the largest first. To tag them:\n"
            f"# {policy_line(Policy().resources, [*added, *others])}\n"
        )
    yield "# Set this to true to tag resources from before the deployment too.\nbackfill: false\n"


def _declaration(candidate: Candidate, lists_values: bool) -> dict[str, Any]:
    allowed = candidate.standard.values if candidate.standard and lists_values else None
    # Only a tag policy's list is whole. A list of today's values would shut out the next team.
    values = other_spellings("", allowed or ())
    # `values` has no globs, and would respell one of `Web` and `web` where both are allowed.
    if len(values) != len(set(allowed or ())) or any("*" in value for value in values):
        values = []
    placeholders = set(USUAL_PLACEHOLDERS).difference(map(folded, values))
    entry = {
        "aliases": other_spellings(candidate.key, candidate.aliases),
        "values": values,
        "placeholders": other_spellings(
            "", (v for v in candidate.values if folded(v) in placeholders)
        ),
    }
    return {name: given for name, given in entry.items() if given}


def key_lines(candidates: Sequence[Candidate]) -> Iterator[Text]:
    for is_proposed, title in (
        (True, "Keys that say who pays, and that every resource should have:"),
        (False, "Other keys that you could choose:"),
    ):
        some = [each for each in candidates if each.is_proposed is is_proposed]
        yield from [text((title, "bold"))] if some else ()
        for each in some:
            yield text(f"  {each.key:<14} ", "; ".join(_facts(each)))
            yield from [text((f"    Mind that {each.caution}.", "yellow"))] if each.caution else ()


def shown_values(candidate: Candidate) -> list[str]:
    """Any key but a cost key may hold a secret, whatever its name."""
    is_public = is_cost_key(candidate.key)
    return [value for value, _ in candidate.values.most_common()] if is_public else []


def _facts(candidate: Candidate) -> Iterator[str]:
    yield f"on {counted(candidate.reach, 'resource')} or their owners"
    if values := shown_values(candidate):
        yield f"values {examples_of(values, _EXAMPLES)}"
    elif candidate.values:
        yield counted(len(candidate.values), "value")
    if candidate.aliases:
        yield f"also spelt {', '.join(candidate.aliases)}"
    if candidate.standard:
        yield f"{'required by' if candidate.standard.is_required else 'in'} the tag policy"
    if candidate.is_active:
        yield "active on the bill"
    if candidate.same_as:
        yield f"if it means {candidate.same_as}, list it under that key's `aliases`"
    elif is_cost_key(candidate.key) and not candidate.is_proposed:
        yield "inherited even if you do not choose it"


def kind_lines(worth: Sequence[KindToAdd], currency: str) -> Iterator[Text]:
    if not worth:
        yield text("The bill has no unallocated cost on any other kind that tagheir can tag.")
        return
    yield text(("Other kinds that tagheir could tag, by their unallocated cost:", "bold"))
    for each in worth:
        yield text(f"  {money(each.cents):>12} {currency}  {', '.join(each.kinds)}")
