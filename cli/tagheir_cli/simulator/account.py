"""The simulated account's state, and the things that its users do to it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

from tagheir import conventions
from tagheir.aws.pacing import Clock

ACCOUNT_ID = "123456789012"
REGION = "eu-west-1"


class VirtualClock(Clock):
    def __init__(self, start: float) -> None:
        self.time = start

    def now(self) -> float:
        return self.time

    def sleep(self, seconds: float) -> None:
        self.time += seconds


@dataclass(slots=True)
class Thing:
    """An instance, a volume or an interface."""

    id: str
    tags: dict[str, str]
    since: float
    instance_id: str | None = None
    children: list[str] = field(default_factory=list)
    dies_with_instance: bool = False
    description: str = ""
    terminated: bool = False


@dataclass
class Template:
    name: str
    tags: dict[str, str]
    # The tag specifications of its one version, by kind of resource.
    specifications: dict[str, dict[str, str]]


class Account:
    def __init__(self, clock: VirtualClock) -> None:
        self.clock = clock
        self.deployed_at = clock.now()
        self.things: dict[str, Thing] = {}
        self.groups: dict[str, dict[str, str]] = {}
        self.templates: dict[str, Template] = {}
        self.clusters: dict[str, dict[str, str]] = {}
        self.policies: list[str] = []
        # Each message that the function has sent, with its delay.
        self.outbox: list[tuple[str, int]] = []
        # Ids of each prefix in the order of their making, which page tokens index.
        self.made: dict[str, list[str]] = {"i": [], "vol": [], "eni": []}
        self._serial = itertools.count(1)

    def add_template(
        self, name: str, tags: Mapping[str, str], specifications: dict[str, dict[str, str]]
    ) -> str:
        template_id = self._new_id("lt")
        self.templates[template_id] = Template(name, dict(tags), specifications)
        return template_id

    def launch(
        self,
        group: str | None = None,
        template_id: str | None = None,
        tags: Mapping[str, str] | None = None,
        bare: bool = False,
    ) -> str:
        """An instance, its volume and its interface. Unless `bare`, tagged as AWS would."""
        specifications = self.templates[template_id].specifications if template_id else {}
        at_launch = {} if bare else specifications
        own = {**at_launch.get("instance", {}), **(tags or {})}
        if group:
            own |= {**({} if bare else self.groups[group]), conventions.GROUP_TAG: group}
        if template_id:
            own |= {conventions.TEMPLATE_TAG: template_id, conventions.TEMPLATE_VERSION_TAG: "1"}
        instance = self._add("i", own)
        for prefix, kind in (("vol", "volume"), ("eni", "network-interface")):
            child = self._add(prefix, at_launch.get(kind, {}))
            child.dies_with_instance = True
            self.attach(child.id, instance.id)
        return instance.id

    def create_volume(self, tags: Mapping[str, str] | None = None) -> str:
        return self._add("vol", tags or {}).id

    def create_interface(self, description: str, tags: Mapping[str, str] | None = None) -> str:
        interface = self._add("eni", tags or {})
        interface.description = description
        return interface.id

    def attach(self, child_id: str, instance_id: str) -> None:
        self.detach(child_id)
        child = self.things[child_id]
        child.instance_id, child.since = instance_id, self.clock.now()
        self.things[instance_id].children.append(child_id)

    def detach(self, child_id: str) -> None:
        child = self.things[child_id]
        if child.instance_id:
            self.things[child.instance_id].children.remove(child_id)
        child.instance_id = None

    def terminate(self, instance_id: str) -> None:
        instance = self.things[instance_id]
        instance.terminated = True
        for child_id in list(instance.children):
            self.detach(child_id)
            if self.things[child_id].dies_with_instance:
                del self.things[child_id]

    def _add(self, prefix: str, tags: Mapping[str, str]) -> Thing:
        thing = Thing(self._new_id(prefix), dict(tags), self.clock.now())
        self.things[thing.id] = thing
        self.made[prefix].append(thing.id)
        return thing

    def _new_id(self, prefix: str) -> str:
        return f"{prefix}-{next(self._serial):017x}"
