"""The values that `match` and templates look up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tagheir import conventions, kinds
from tagheir.model import Absence, Gap, Owner, Tags
from tagheir.planner.ancestry import Ancestry
from tagheir.policy import Rule
from tagheir.policy.model import matches_any
from tagheir.policy.template import CLAIM_FAMILIES, Template

NOT_NAMED = Gap(Absence.NOT_YET, "Karpenter has not named the node yet")

_INSTANCE_TAGS = {"asg": conventions.GROUP_TAG, "nodegroup": conventions.NODEGROUP_TAG}
_VOLUME_TAGS = {
    "pvc.name": conventions.PVC_NAME_TAG,
    "pvc.namespace": conventions.PVC_NAMESPACE_TAG,
}


@dataclass(frozen=True)
class Place:
    account: str = ""
    region: str = ""


class Answer(NamedTuple):
    """The best value known, and the gap that might hide a better one."""

    value: str | None
    gap: Gap | None = None


def worst(gaps: Sequence[Gap | None]) -> Gap | None:
    known = [gap for gap in gaps if gap]
    return next((gap for gap in known if gap.temporary), known[0] if known else None)


@dataclass(frozen=True)
class Facts:
    place: Place
    ancestry: Ancestry
    foreign_tags: Tags
    owners: Sequence[Owner]

    def matches(self, rule: Rule) -> tuple[bool, Gap | None]:
        """Whether the rule matches what is known, and the gap that might change the answer."""
        verdicts = [self._holds(name, globs) for name, globs in rule.match.items()]
        if (False, None) in verdicts:
            return False, None
        return all(holds for holds, _ in verdicts), worst([gap for _, gap in verdicts])

    def render(self, template: Template) -> tuple[Answer, str]:
        """The template's value and, if it has none, why."""
        text, gaps = "", []
        for part in template.parts:
            if isinstance(part, str):
                text += part
                continue
            value, gap = self.lookup(part.name)
            gaps.append(gap)
            # A fallback stands in for a value that does not exist, not for one that is late.
            if value is None and not (gap and gap.temporary):
                value = part.fallback
            if value is None:
                return Answer(None, gap), f"${{{part.name}}} has no value and no fallback"
            text += value
        return Answer(text, worst(gaps)), ""

    def lookup(self, name: str) -> Answer:
        ancestry = self.ancestry
        family, _, key = name.partition(":")
        resources = [lineage.resource for lineage in ancestry.line]
        if family == "tag":
            return self._tag(key)
        if name in ("account", "region"):
            return Answer(getattr(self.place, name))
        if name in ("resource.id", "resource.kind"):
            return Answer(getattr(ancestry.resource, name.removeprefix("resource.")))
        if name == "cluster":
            return Answer(ancestry.cluster, ancestry.cluster_gap)
        if name in _VOLUME_TAGS:
            value = resources[-1].tags.get(_VOLUME_TAGS[name])
            return Answer(value, ancestry.gap if resources[-1].kind == kinds.SNAPSHOT else None)
        for resource in resources:
            if name in resource.facts:
                return Answer(resource.facts[name])
        value, gap = self._of_node(family, key)
        return Answer(value, gap or (ancestry.gap if value is None else None))

    def _of_node(self, name: str, key: str) -> Answer:
        instance = self.ancestry.instance
        if instance is None:
            return Answer(None)
        if name in _INSTANCE_TAGS:
            return Answer(instance.tags.get(_INSTANCE_TAGS[name]))
        if name == "nodepool":
            return Answer(conventions.nodepool_name(instance))
        if name == "nodeclaim" and conventions.NODECLAIM_TAG in instance.tags:
            return Answer(instance.tags[conventions.NODECLAIM_TAG])
        if name not in (*CLAIM_FAMILIES, "node", "nodeclaim"):
            return Answer(None)
        owner = next(iter(self.ancestry.read(kinds.KARPENTER)), None)
        if owner is None:
            late = name == "nodeclaim" and conventions.awaits_karpenter_name(instance)
            return Answer(None, NOT_NAMED if late else None)
        if (claim := owner.claim) is None:
            return Answer(None, owner.gap)
        if name == "node":
            return Answer(claim.node, None if claim.node else NOT_NAMED)
        maps = {"label": claim.labels, "annotation": claim.annotations, "taint": claim.taints}
        return Answer(maps[name].get(key) if name in maps else claim.name)

    def _tag(self, key: str) -> Answer:
        if key in self.foreign_tags:
            return Answer(self.foreign_tags[key])
        instance = self.ancestry.instance
        unnamed = instance and conventions.awaits_karpenter_name(instance)
        if unnamed and key in ("Name", conventions.NODECLAIM_TAG):
            offered = any(key in owner.tags for owner in self.owners)
            if not offered:
                return Answer(None, NOT_NAMED)
        gaps: list[Gap | None] = []
        for owner in self.owners:
            if key in owner.tags:
                return Answer(owner.tags[key], worst(gaps))
            gaps.append(owner.gap)
        return Answer(None, worst(gaps))

    def _holds(self, name: str, globs: Sequence[str]) -> tuple[bool, Gap | None]:
        if name == kinds.LAUNCH_TEMPLATE:
            return self._template_matches(globs)
        value, gap = self.lookup(name)
        return value is not None and matches_any(value, globs), gap

    def _template_matches(self, globs: Sequence[str]) -> tuple[bool, Gap | None]:
        """A template goes by its id, which the instance knows, and its name, which it does not."""
        instance = self.ancestry.instance
        template_id = instance.tags.get(conventions.TEMPLATE_TAG) if instance else None
        if template_id is None:
            return False, self.ancestry.gap
        owners = self.ancestry.read(kinds.LAUNCH_TEMPLATE)
        names = {template_id, *(owner.name for owner in owners)}
        if any(matches_any(name, globs) for name in names):
            return True, None
        return False, None if len(names) > 1 else worst([owner.gap for owner in owners])
