"""Decides each of a resource's keys once, in whatever order they need each other."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from tagheir.model import Origin
from tagheir.planner.inheritance import why_stray
from tagheir.planner.offers import Offers
from tagheir.planner.plan import Action, Decision
from tagheir.planner.precedence import KeyResolver
from tagheir.planner.variables import Variables, worst
from tagheir.policy import Policy
from tagheir.policy.variables import Answer
from tagheir.tags.marker import MARKER_KEY
from tagheir.tags.protected import is_protected

_REMOVAL_HELD_BACK = (Action.REMOVE, Action.HOLD)


class Settling:
    """The policy has no cycles, so asking for one key in the middle of another always ends."""

    def __init__(
        self,
        policy: Policy,
        variables: Variables,
        ours: Mapping[str, Origin],
        check: Callable[[Decision], Decision],
        keeps_beaten: bool,
    ) -> None:
        """`check` may withdraw a write. Keys that read that key then see the value that stays.

        A removal that is only held back is the exception. A value worked out from that key would
        outlive it for good if one of the resource's owners is gone.
        """
        self._policy, self._resource, self._ours = policy, variables.resource, ours
        self._check, self._keeps_beaten = check, keeps_beaten
        self._foreign_keys = variables.foreign_tags.keys()
        self._wrote_creator = bool(variables.creation and variables.creation.was_written)
        self._decided: dict[str, Decision | None] = {}
        self._to_be_removed: set[str] = set()
        self.offers = Offers(policy, variables, ours)
        variables.settled = self._final_value

    def decisions(self) -> list[Decision]:
        keys = {*self._resource.tags, *self.offers.candidates, *self.offers.barred} - {MARKER_KEY}
        return list(filter(None, map(self._decision, sorted(keys))))

    def _final_value(self, key: str) -> Answer:
        decision = self._decision(key)
        if decision is None or decision.new is None:
            return Answer(None, decision.gap if decision else None)
        if key in self._to_be_removed:
            return Answer(None)
        is_undeclared_addition = decision.old is None and key not in self._policy.keys.declared
        if is_undeclared_addition and key.lower() in map(str.lower, self._foreign_keys):
            # It will not be added beside the same key in another case.
            return Answer(None)
        gap = decision.gap
        if decision.action is Action.ADD and (winner := decision.offer):
            # The key is filled from what is known, and may be corrected once more is.
            gap = worst([o.gap for o in self.offers.for_key(key) if o.rank <= winner.rank])
        value = self._policy.keys.spec(key).spelling(decision.new) or decision.new
        return Answer(value, gap if gap and gap.temporary else None)

    def _decision(self, key: str) -> Decision | None:
        if key not in self._decided:
            decision = self._decide(key)
            self._decided[key] = checked = decision and self._check(decision)
            if decision and checked and (decision.action, checked.action) == _REMOVAL_HELD_BACK:
                self._to_be_removed.add(key)
        return self._decided[key]

    def _decide(self, key: str) -> Decision | None:
        old, origin, offers = self._resource.tags.get(key), self._ours.get(key), self.offers
        if old is not None and is_protected(key):
            return Decision(
                key, Action.IGNORE, "protected: never written, removed or passed on", old
            )
        if origin is Origin.CREATOR:
            reason = "written by tagheir when the resource was created, and never changed"
            return Decision(key, Action.KEEP, reason, old, origin=origin, old_origin=origin)
        if old is None and not offers.known_for(key):
            offer, reason = offers.barred.get(key, (None, ""))
            return Decision(key, Action.IGNORE, reason, offer=offer) if offer else None
        resolver = KeyResolver(
            self._policy, key, old, origin, offers.for_key(key), self._keeps_beaten
        )
        acts = why_stray(self._policy, self._resource.kind, key, old or "", origin)
        decision = resolver.decide_stray(acts) if acts else resolver.decide()
        offer = decision.offer
        is_ours = decision.origin or self._wrote_creator
        if is_ours and offer and offer.names_creator and offer.value == decision.new:
            decision = replace(decision, origin=Origin.CREATOR)
        return decision if origin else self._as_alias(decision)

    def _as_alias(self, decision: Decision) -> Decision:
        keys = self._policy.keys
        if (meant := keys.meant_by(decision.key)) == decision.key:
            return decision
        values = keys.distinct(meant, self.offers.own_aliases.get(meant, {}))
        if len(values) < 2:
            return replace(decision, reason=f"set by somebody else, and stands for {meant}")
        reason = f"{' and '.join(sorted(values.values()))} stand for {meant} and disagree"
        return replace(decision, action=Action.CONFLICT, reason=f"{reason}, so they supply nothing")
