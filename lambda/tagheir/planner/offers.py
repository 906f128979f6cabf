"""What rules, owners and defaults offer for each key, the strongest first."""

from collections import defaultdict
from dataclasses import dataclass, field

from tagheir import kinds
from tagheir.marker import is_marker
from tagheir.model import Gap, Origin
from tagheir.planner.facts import Facts, worst
from tagheir.planner.plan import Offer
from tagheir.policy import Policy, Rule
from tagheir.policy.model import matches_any
from tagheir.protected import is_protected


@dataclass
class Offers:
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


def gather_offers(policy: Policy, facts: Facts, ours: dict[str, Origin]) -> Offers:
    offers = Offers()
    for rank, rule in enumerate(policy.rules):
        _add_rule(offers, rank, rule, facts, ours)
    for rank, owner in enumerate(facts.owners, start=len(policy.rules)):
        source, origin = owner.label, Origin.GROUP if owner.type == kinds.ASG else Origin.OWNER
        if owner.gap:
            offers.unknown.append(Offer(origin, source, None, rank, owner.gap))
        for key, value in owner.tags.items():
            offer = Offer(origin, source, value, rank, owner.unsettled.get(key))
            if reason := why_not_inherited(policy, key):
                offers.barred.setdefault(key, (offer, reason))
            else:
                offers.by_key[key].append(offer)
    last = len(policy.rules) + len(facts.owners)
    for key, template in policy.defaults.items():
        (text, gap), lack = facts.render(template)
        offers.by_key[key].append(Offer(Origin.DEFAULT, "default", text, last, gap, lack))
    return offers


def _add_rule(offers: Offers, rank: int, rule: Rule, facts: Facts, ours: dict[str, Origin]) -> None:
    if rule.skip:
        return
    matches, match_gap = facts.matches(rule)
    if not matches and not match_gap:
        return
    for key, template in rule.tags.items():
        (value, gap), lack = facts.render(template)
        gap = worst([match_gap, gap])
        if not matches:
            value, lack = None, ""
        if gap and not gap.temporary and value is None:
            # What is gone never comes back, so it would hold the key for ever. Let it hold only
            # a value that this rule could have given.
            current = facts.ancestry.resource.tags.get(key)
            could_be_its = current is not None and template.literal in (None, current)
            if not could_be_its or ours.get(key, Origin.RULE) is not Origin.RULE:
                gap = None
        if matches or gap:
            offer = Offer(Origin.RULE, f"rule {rule.number}", value, rank, gap, lack)
            offers.by_key[key].append(offer)


def why_not_inherited(policy: Policy, key: str) -> str | None:
    if is_protected(key) or is_marker(key):
        return "protected: AWS or a controller acts on it"
    if key == "Name" and key not in policy.include:
        return "Name is inherited only if inherit.include lists it"
    if not matches_any(key, policy.include):
        return "not in inherit.include"
    return "in inherit.exclude" if matches_any(key, policy.exclude) else None
