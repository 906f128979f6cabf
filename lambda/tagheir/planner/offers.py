"""What rules, owners and defaults offer for each key, the strongest first."""

from collections import defaultdict
from dataclasses import dataclass, field

from tagheir.model import Gap, Origin, owner_types
from tagheir.planner.inheritance import why_not_inherited
from tagheir.planner.plan import Offer
from tagheir.planner.variables import Variables, worst
from tagheir.policy import Policy, Rule


@dataclass
class Offers:
    """Every source's offers for one resource."""

    by_key: dict[str, list[Offer]] = field(default_factory=lambda: defaultdict(list))
    # Owners that are unknown, and so might offer any key.
    unknown: list[Offer] = field(default_factory=list)
    # Owners' tags that are not inherited, each with the reason.
    barred: dict[str, tuple[Offer, str]] = field(default_factory=dict)

    def for_key(self, key: str) -> list[Offer]:
        offers = self.by_key.get(key, [])
        return sorted([*offers, *self.unknown], key=lambda o: o.rank) if self.unknown else offers

    @property
    def gaps(self) -> list[Gap]:
        every = [*self.unknown, *(offer for offers in self.by_key.values() for offer in offers)]
        return [offer.gap for offer in every if offer.gap]


def gather_offers(policy: Policy, variables: Variables, ours: dict[str, Origin]) -> Offers:
    offers, kind = Offers(), variables.resource.kind
    for rank, rule in enumerate(policy.rules):
        _add_rule(offers, rank, rule, variables, ours)
    for rank, owner in enumerate(variables.owners, start=len(policy.rules)):
        row = owner_types.OWNER_TYPES.get(owner.type)
        source, origin = owner.label, row.origin if row else Origin.OWNER
        at_launch = owner.only_for == kind or (row is not None and kind in row.tags_at_launch)
        if owner.gap:
            offers.unknown.append(Offer(origin, source, None, rank, owner.gap))
        for key, value in owner.tags.items():
            offer = Offer(origin, source, value, rank, owner.unsettled.get(key), "", at_launch)
            if reason := why_not_inherited(policy, kind, key, value):
                offers.barred.setdefault(key, (offer, reason))
            else:
                offers.by_key[key].append(offer)
    last = len(policy.rules) + len(variables.owners)
    for key, template in policy.defaults.items():
        (text, gap), lack = variables.render(template)
        offers.by_key[key].append(Offer(Origin.DEFAULT, "default", text, last, gap, lack))
    return offers


def _add_rule(
    offers: Offers, rank: int, rule: Rule, variables: Variables, ours: dict[str, Origin]
) -> None:
    if rule.skip:
        return
    matches, match_gap = variables.matches(rule)
    if not matches and not match_gap:
        return
    for key, template in rule.tags.items():
        (value, gap), lack = variables.render(template)
        gap = worst([match_gap, gap])
        if not matches:
            value, lack = None, ""
        if gap and not gap.temporary and value is None:
            # The rule depends on something that is gone, so we will never know whether it applies.
            # Waiting would freeze the key for ever. Protect the present value only if this rule
            # could have written it; otherwise let the other sources decide.
            current = variables.ancestry.resource.tags.get(key)
            could_be_its = current is not None and template.literal in (None, current)
            if not could_be_its or ours.get(key, Origin.RULE) is not Origin.RULE:
                gap = None
        if matches or gap:
            offer = Offer(Origin.RULE, f"rule {rule.number}", value, rank, gap, lack)
            offers.by_key[key].append(offer)
