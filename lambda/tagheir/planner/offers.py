"""What a resource's aliases, the rules, its owners, fallbacks and defaults offer for each key."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from tagheir.model import Gap, Origin, Owner, naming
from tagheir.model.owner_types import ASG, OWNER_TYPES, PARENT
from tagheir.planner.inheritance import why_not_inherited
from tagheir.planner.plan import Offer
from tagheir.planner.variables import Variables, worst
from tagheir.policy import Policy, Rule
from tagheir.policy.model import matches_any
from tagheir.policy.template import Template
from tagheir.policy.variables import CREATOR, Verdict

# Added to a placeholder's rank, so that it loses to a real value from any source.
_DEMOTION = 1_000_000
_FROM_POLICY = (Origin.RULE, Origin.DEFAULT)


class Offers:
    """Every source's offers for one resource.

    A rule may read the value that another key ends up with. So the policy's offers for a key are
    worked out only when that key's turn comes.
    """

    def __init__(self, policy: Policy, variables: Variables, ours: Mapping[str, Origin]) -> None:
        self._policy, self._variables, self._ours = policy, variables, ours
        self._keys = policy.keys
        self._verdicts: dict[int, Verdict] = {}
        self._by_key: dict[str, list[Offer]] = {}
        self._from_owners: dict[str, list[Offer]] = defaultdict(list)
        # Owners that are unknown, and so might offer any key.
        self._unknown: list[Offer] = []
        # Owners' tags that are not inherited, each with the reason.
        self.barred: dict[str, tuple[Offer, str]] = {}
        self.own_aliases = self._keys.aliased(variables.foreign_tags)
        self._below_owners = len(policy.rules) + len(variables.owners)
        self._kept_by_group = self._unpropagated_keys()
        for rank, owner in enumerate(variables.owners, start=len(policy.rules)):
            self._add_owner(rank, owner)
        self._add_inherited_aliases()

    @property
    def candidates(self) -> set[str]:
        """Every key that something may offer."""
        return {
            *self._from_owners,
            *self.own_aliases,
            *self._policy.setters,
            *self._policy.defaults,
        }

    @property
    def gaps(self) -> list[Gap]:
        every = [*self._unknown, *(offer for offers in self._by_key.values() for offer in offers)]
        return [offer.gap for offer in every if offer.gap]

    @property
    def without_value(self) -> tuple[tuple[str, Offer], ...]:
        return tuple((key, o) for key, offers in self._by_key.items() for o in offers if o.lack)

    def known_for(self, key: str) -> list[Offer]:
        """The offers that name this key."""
        if key not in self._by_key:
            offers = [
                *self._from_owners.get(key, ()),
                *self._from_policy(key),
                *self._from_alias(key),
            ]
            self._by_key[key] = [self._judged(key, offer) for offer in offers]
        return self._by_key[key]

    def for_key(self, key: str) -> list[Offer]:
        """With the unknown owners, the strongest first."""
        offers = sorted([*self.known_for(key), *self._unknown], key=lambda offer: offer.rank)
        return self._with_former_parent(key, offers)

    def _with_former_parent(self, key: str, offers: list[Offer]) -> list[Offer]:
        """A parent that is gone protects the values that may have come from it, and no others."""
        origin, old = self._ours.get(key), self._variables.resource.tags.get(key)
        if origin in (Origin.NETWORK, Origin.ACCOUNT):
            return [
                o for o in offers if o.origin is origin or o.value is not None or not _is_gone(o)
            ]
        ancestry = self._variables.ancestry
        if not (gone := ancestry.stands_in_for) or old is None or origin in _FROM_POLICY:
            return offers
        best = next((offer.value for offer in offers if offer.value is not None), None)
        # Once the stand-in agrees with a value, the value is the stand-in's, and follows it.
        if origin is ancestry.stand_in_origin or best == old:
            return offers
        volume = Offer(Origin.OWNER, PARENT, None, len(self._policy.rules), gone)
        return sorted([volume, *offers], key=lambda offer: offer.rank)

    def _judged(self, key: str, offer: Offer) -> Offer:
        if offer.value is None or not self._keys.has_placeholders:
            return offer
        if (value := self._keys.spec(key).spelling(offer.value)) is None:
            lack = f"{offer.value!r} is not one of the key's `values`"
            return replace(offer, value=None, lack=lack)
        if self._keys.is_placeholder(key, value):
            return replace(offer, rank=offer.rank + _DEMOTION)
        return offer if value == offer.value else replace(offer, value=value)

    def _from_alias(self, key: str) -> Iterator[Offer]:
        values = self._keys.distinct(key, self.own_aliases[key]) if key in self.own_aliases else {}
        rank = self._below_owners if key in self._policy.enforce else -1
        for value, alias in values.items() if len(values) == 1 else ():
            yield Offer(Origin.RULE, f"its own tag {alias}", value, rank, is_own=True)

    def _from_policy(self, key: str) -> Iterator[Offer]:
        for rule, template in self._policy.setters.get(key, ()):
            if offer := self._from_rule(key, rule, template):
                yield offer
        if default := self._policy.defaults.get(key):
            (text, gap), lack = self._variables.render(default)
            last = self._below_owners + len(self._policy.fallbacks) + 1
            offer = Offer(Origin.DEFAULT, "default", text, last, gap, lack)
            yield self._noting_creator(offer, default)

    def _from_rule(self, key: str, rule: Rule, template: Template) -> Offer | None:
        rank = rule.number + (self._below_owners if rule.is_fallback else -1)
        origin = Origin.DEFAULT if rule.is_fallback else Origin.RULE
        if rank not in self._verdicts:
            self._verdicts[rank] = self._variables.matches(rule)
        matches, match_gap = self._verdicts[rank]
        if not matches and not match_gap:
            return None
        (value, gap), lack = self._variables.render(template, applies=matches)
        gap = worst([match_gap, gap])
        if not matches:
            value, lack = None, ""
        if gap and not gap.temporary and value is None:
            # The rule depends on something that is gone, so we will never know whether it applies.
            # Waiting would freeze the key for ever. Protect the present value only if this rule
            # could have written it; otherwise let the other sources decide.
            current, literal = self._variables.resource.tags.get(key), template.literal
            could_give = literal is None or self._keys.spec(key).spelling(literal) == current
            if current is None or not could_give or self._ours.get(key, origin) is not origin:
                gap = None
        offer = Offer(origin, rule.label, value, rank, gap, lack)
        return self._noting_creator(offer, template) if matches or gap else None

    def _noting_creator(self, offer: Offer, template: Template) -> Offer:
        is_known = self._variables.creation and CREATOR in template.variables
        return replace(offer, names_creator=True) if is_known else offer

    def _add_owner(self, rank: int, owner: Owner) -> None:
        kind, row, source = self._variables.resource.kind, OWNER_TYPES.get(owner.type), owner.label
        origin = row.origin if row else Origin.OWNER
        if origin in (Origin.OWNER, Origin.GROUP):
            origin = self._variables.ancestry.stand_in_origin or origin
        at_launch = owner.only_for == kind or (row is not None and kind in row.tags_at_launch)
        yields_to_group = row is not None and row.yields_to_group and owner.only_for is None
        if owner.gap:
            self._unknown.append(Offer(origin, source, None, rank, owner.gap))
        for key, value in self._under_declared_keys(owner).items():
            offer = Offer(origin, source, value, rank, owner.unsettled.get(key), "", at_launch)
            reason = why_not_inherited(self._policy, kind, key, value)
            if reason and self._is_included_by_alias(key, value):
                reason = None
            if yields_to_group and key in self._kept_by_group:
                reason = reason or "the Auto Scaling group marks this key as not propagated"
            if reason:
                self.barred.setdefault(key, (offer, reason))
            else:
                self._from_owners[key].append(offer)

    def _is_included_by_alias(self, key: str, value: str) -> bool:
        """`inherit.include` may still list the key under the name that it had before."""
        policy, kind = self._policy, self._variables.resource.kind
        if key not in self._keys.declared or matches_any(key, (*policy.include, *policy.exclude)):
            return False
        names = [name for name in policy.include if self._keys.meant_by(name) == key]
        names += self._keys.spec(key).aliases
        return any(not why_not_inherited(policy, kind, name, value) for name in names)

    def _under_declared_keys(self, owner: Owner) -> Mapping[str, str]:
        """An owner's tags, with each alias replaced by the key that it stands for."""
        if not (aliased := self._keys.aliased(owner.tags)):
            return owner.tags
        tags = {key: value for key, value in owner.tags.items() if self._keys.meant_by(key) == key}
        for key, aliases in aliased.items():
            allowed = {a: v for a, v in aliases.items() if not matches_any(a, self._policy.exclude)}
            values = list(self._keys.distinct(key, allowed))
            if len(values) == 1 and self._keys.is_placeholder(key, tags.get(key, "")):
                tags[key] = values[0]
        return tags

    def _add_inherited_aliases(self) -> None:
        """A detached volume that once inherited env=PRD gains Environment too."""
        gone = next((o for o in self._unknown if o.gap and not o.gap.temporary), None)
        inherited = self._variables.inherited_tags
        for key, aliases in self._keys.aliased(inherited).items() if gone else ():
            values = self._keys.distinct(key, aliases)
            for value, alias in values.items() if gone and len(values) == 1 else ():
                if not why_not_inherited(self._policy, self._variables.resource.kind, key, value):
                    source, rank = f"its inherited tag {alias}", self._below_owners - 1
                    self._from_owners[key].append(Offer(self._ours[alias], source, value, rank))

    def _unpropagated_keys(self) -> set[str]:
        ancestry = self._variables.ancestry
        in_group = ancestry.instance and naming.GROUP_TAG in ancestry.instance.tags
        if not (in_group and self._policy.honours_unpropagated):
            return set()
        return {
            self._keys.meant_by(k) for group in ancestry.owners(ASG) for k in group.unpropagated
        }


def _is_gone(offer: Offer) -> bool:
    return offer.origin.inherited and offer.gap is not None and not offer.gap.temporary
