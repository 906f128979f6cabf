"""Turns a resource, its owners and the policy into a decision for every key."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tagheir.model import Gap, Lineage, Origin, Owner, Resource, Tags, owner_types
from tagheir.planner import safety
from tagheir.planner.ancestry import Ancestry, lost_owner
from tagheir.planner.inheritance import why_not_inherited
from tagheir.planner.mismatches import mismatches
from tagheir.planner.offers import Offers
from tagheir.planner.plan import REWRITES, Action, Creation, Decision, Plan
from tagheir.planner.settling import Settling
from tagheir.planner.variables import NOT_NAMED, Variables
from tagheir.policy import Policy
from tagheir.tags import conventions, marker
from tagheir.tags.contested import contested_by
from tagheir.tags.marker import MARKER_KEY

_BRAKED = "held back until the number of rewrites is known to be within max_rewrites"


@dataclass(frozen=True)
class Planner:
    """Applies one policy to lineages. The same lineage always gives the same plan."""

    policy: Policy
    # Whether plans keep the owners that were weighed and the offers that lost. Only `explain`
    # shows those, and they are half of a plan's size.
    explains: bool = False

    def plan(
        self,
        lineage: Lineage,
        *,
        rewrite: bool = True,
        refused: safety.Refused | None = None,
        given_up: Mapping[tuple[str, str], str] | None = None,
        creation: Creation | None = None,
    ) -> Plan:
        """With `rewrite` off the plan only adds. `given_up` has tags not to write, with reasons.

        `creation` is known only while the event of the resource's creation is being handled.
        """
        policy, resource = self.policy, lineage.resource
        if not policy.follows_further_parents:
            lineage = lineage.without_further_parents()
        ancestry = Ancestry(lineage, policy)
        ours = marker.written_by_us(resource.tags)
        owners = tuple(self._owners(ancestry))
        inherited = {key: resource.tags[key] for key, origin in ours.items() if origin.inherited}
        variables = Variables(ancestry, _foreign(resource, ours), inherited, owners, creation)
        owners = owners if self.explains else ()
        skipped, skip_gap = self._why_skipped(variables)
        if skipped:
            return Plan(lineage, (), owners, skipped, (skip_gap,) if skip_gap else ())

        tracked = policy.track and not marker.is_from_later_release(resource.tags)
        ours, wants_rewrite = ours if tracked else {}, False

        def check(decision: Decision) -> Decision:
            origin = ours.get(decision.key)
            decision = safety.vet(decision, ancestry, origin, refused or {})
            if decision.action not in REWRITES or (decision.key, decision.new) in (given_up or ()):
                return decision
            nonlocal wants_rewrite
            wants_rewrite = True
            return decision if rewrite else safety.withdrawn(decision, Action.HOLD, _BRAKED, origin)

        settling = Settling(policy, variables, ours, check, self.explains)
        decisions = settling.decisions()
        # Only now, so that keys which read a contested one keep their values. If they took new
        # ones, those would count as fresh writes, and the fight would never end.
        if given_up:
            decisions = [safety.unless_given_up(d, ours.get(d.key), given_up) for d in decisions]
        decisions = safety.fit(decisions, resource, policy, tracked)
        delete, put = self._calls(resource, decisions, ours, tracked)
        if refused:
            # One of our older tags may be forbidden now. It stays ours, and is not sent again.
            put = {
                key: value
                for key, value in put.items()
                if (resource.kind, key, value) not in refused
            }
        return Plan(
            lineage,
            tuple(decisions),
            owners,
            waits=self._waits(ancestry, settling.offers),
            delete=delete,
            put=put,
            wants_rewrite=wants_rewrite,
            without_row=tuple(variables.without_row),
            empty_cells=tuple(variables.empty_cells),
            without_value=settling.offers.without_value,
            mismatches=tuple(mismatches((*policy.rules, *policy.fallbacks), variables))
            if self.explains
            else (),
        )

    def _owners(self, ancestry: Ancestry) -> Iterator[Owner]:
        """The strongest first. An owner with no name stands for those that may be hidden."""
        for owner_type in self.policy.inherit_from:
            if owner_type == owner_types.PARENT:
                yield from map(self._as_parent, ancestry.line[1:])
            else:
                yield from ancestry.owners(owner_type)
            if gap := ancestry.gap_for(owner_type):
                yield Owner(owner_type, "", gap=gap)

    def _as_parent(self, parent: Lineage) -> Owner:
        """What a parent offers: the tags that we did not write and are not about to replace.

        A child so gets the same tags whether it is written before its parent or after.
        """
        ours = marker.written_by_us(parent.resource.tags)
        tags = _foreign(parent.resource, ours)
        unsettled: dict[str, Gap] = {}
        gone = self._gone_owner(parent) if any(o.inherited for o in ours.values()) else None
        if self.policy.enforce or not self.policy.track or gone:
            plan = self.plan(parent)
            if plan.skipped and plan.waits:
                unsettled = dict.fromkeys(self.policy.enforce, plan.waits[0])
            for decision in plan.decisions:
                key = decision.key
                is_replaced = decision.action is Action.CHANGE and not (
                    decision.offer and decision.offer.is_own
                )
                self._outrank_aliases(decision, plan, tags, unsettled)
                if is_replaced or self._looks_like_ours(decision):
                    tags.pop(key, None)
                elif decision.gap and decision.gap.temporary:
                    unsettled[key] = decision.gap
                elif gone and decision.old is not None and _outlives_its_source(decision):
                    # What the parent inherited is now the only record of the owner that is gone.
                    tags[key], unsettled[key] = decision.old, gone
        return Owner(owner_types.PARENT, parent.resource.id, tags, unsettled=unsettled)

    def _outrank_aliases(
        self, decision: Decision, plan: Plan, tags: dict[str, str], unsettled: dict[str, Gap]
    ) -> None:
        """Where `enforce` overrules a parent's alias, its heirs must not get the alias's value."""
        key, offer = decision.key, decision.offer
        aliases = self.policy.keys.aliased(tags).get(key, {}) if key in self.policy.enforce else {}
        if aliases and decision.origin and not (offer and offer.is_own):
            for alias in aliases:
                del tags[alias]
        elif aliases and plan.waits:
            unsettled[key] = plan.waits[0]

    def _looks_like_ours(self, decision: Decision) -> bool:
        """With no marker, the policy's own value is the only sign that we wrote a tag."""
        offer = decision.offer
        if self.policy.track or offer is None:
            return False
        return not offer.origin.inherited and offer.value == decision.old

    def _why_skipped(self, variables: Variables) -> tuple[str | None, Gap | None]:
        resource = variables.ancestry.resource
        if resource.kind not in self.policy.resources:
            return f"the policy's `resources` does not list {resource.kind}", None
        # A controller's key that we copied does not make the resource that controller's.
        remedy = contested_by(resource.kind, variables.foreign_tags)
        if remedy and not self.policy.contested:
            undo = ". `tagheir undo ID` removes what tagheir wrote" * (MARKER_KEY in resource.tags)
            return f"{remedy} (or set `contested: true`){undo}", None
        verdicts = [(rule, *variables.matches(rule)) for rule in self.policy.rules if rule.skip]
        for rule, matches, gap in verdicts:
            if matches and not (gap and gap.temporary):
                return f"rule {rule.number} skips it", None
        for rule, _, gap in verdicts:
            if gap and gap.temporary:
                return f"rule {rule.number} might skip it, and {gap.reason}", gap
        return None, None

    def _calls(
        self,
        resource: Resource,
        decisions: list[Decision],
        ours: Mapping[str, Origin],
        tracked: bool,
    ) -> tuple[Tags, Tags]:
        """What to delete, and what to put."""
        tags = resource.tags
        delete = {d.key: tags[d.key] for d in decisions if d.action is Action.REMOVE}
        after = {d.key: (d.new, d.origin) for d in decisions if d.origin and d.new is not None}
        put = {key: value for key, (value, _) in after.items()}
        # A corrected spelling stays somebody else's value, so the marker does not list it.
        respelt = {
            d.key: d.new or "" for d in decisions if d.action is Action.CHANGE and not d.origin
        }
        # An enforced key is corrected even on a resource that has no room for the marker.
        if not tracked or (MARKER_KEY not in tags and safety.free_slots(resource) < 1):
            return delete, put | respelt
        lost = lost_owner(resource, self.policy.inherit_from)
        braked = [d for d in decisions if d.reason is _BRAKED]
        value = marker.encode(_to_put_back(tags, braked) | after, lost)
        unchanged = after == {key: (tags[key], origin) for key, origin in ours.items()}
        # If a tag of ours is deleted and later set by hand, its old fingerprint would make it ours.
        stale = tags.get(MARKER_KEY, value) != value
        if unchanged and (not stale or (braked and not after)):
            return {}, respelt
        if not after and not lost:
            return {**delete, MARKER_KEY: tags[MARKER_KEY]}, respelt
        return delete, {**put, **respelt, MARKER_KEY: value}

    def _waits(self, ancestry: Ancestry, offers: Offers) -> tuple[Gap, ...]:
        gaps = [gap for gap in offers.gaps if gap.temporary]
        instance, resource = ancestry.instance, ancestry.resource
        if instance and conventions.awaits_karpenter_name(instance) and "Name" not in instance.tags:
            to_replace = "Name" in self.policy.enforce and bool(offers.known_for("Name"))
            to_inherit = not why_not_inherited(self.policy, resource.kind, "Name", "")
            name_matters = to_replace if resource is instance else to_inherit
            if name_matters:
                gaps.append(NOT_NAMED)
        return tuple(dict.fromkeys(gaps))

    def _gone_owner(self, lineage: Lineage) -> Gap | None:
        """Set if the resource is detached, or one of its owners is gone for good."""
        ancestry = Ancestry(lineage, self.policy)
        owners = (o for name in self.policy.owners_to_read for o in ancestry.owners(name))
        gaps = (ancestry.gap, *(owner.gap for owner in owners))
        return next((gap for gap in gaps if gap and not gap.temporary), None)


def _outlives_its_source(decision: Decision) -> bool:
    """Whether an inherited value stays although nothing that is known offers it."""
    stays = decision.origin is not None and decision.origin.inherited
    return stays and (decision.offer is None or decision.offer.value != decision.old)


def _to_put_back(tags: Tags, braked: list[Decision]) -> dict[str, tuple[str, Origin]]:
    """Our values that somebody has reset, and that a sweep's second pass will restore.

    Their fingerprints stay until then, as the sign that the write is a repeat.
    """
    offered = {d.key: d.offer.value for d in braked if d.offer and d.offer.value}
    listed = {key: marker.listed_origin(tags, key, value) for key, value in offered.items()}
    return {key: (offered[key], origin) for key, origin in listed.items() if origin}


def _foreign(resource: Resource, ours: Mapping[str, Origin]) -> dict[str, str]:
    return {
        key: value for key, value in resource.tags.items() if key not in ours and key != MARKER_KEY
    }
