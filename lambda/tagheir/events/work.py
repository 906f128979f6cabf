"""The work that a message asks for. An event is only a hint: state is always read afresh."""

from dataclasses import dataclass, field

# What a Hint awaits when Auto Scaling launched the instance.
AWAITS_GROUP = "asg"


class MalformedMessage(ValueError):
    pass


@dataclass(frozen=True)
class Hint:
    """Look at this resource, and at what is attached to it."""

    resource_id: str
    event_id: str = ""
    event_time: float | None = None
    # What the event says that a read may not show yet: an instance's id, or AWAITS_GROUP.
    awaits: str | None = None
    attempt: int = 1


@dataclass(frozen=True)
class Scope:
    """Everything that inherits from these owners. `owner` is a type of owner, or `instance`."""

    owner: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class Sweep:
    """A request for a sweep, or one that is under way."""

    scope: Scope | None = None
    event_id: str = ""
    # The first pass adds and counts. The second, if the count allows it, rewrites.
    rewriting: bool = False
    stage: str | None = None
    token: str | None = None
    # Identifies the policy under which the count was made.
    policy: str | None = None
    hops: int = 0
    # How often in a row the current page has failed.
    stumbles: int = 0
    tally: dict[str, int] = field(default_factory=dict)

    @property
    def is_new(self) -> bool:
        return self.hops == 0


Work = Hint | Sweep
