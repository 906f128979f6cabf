"""Stops tagheir fighting a tool that keeps removing or resetting one of its tags.

Such tools often remove the marker too, so only the state table can show that a tag has been
written before. To keep launches free, a write is recorded only if it may be a repeat.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from tagheir.aws.state_table import LIFETIME_SECONDS, Document, Unavailable
from tagheir.function.container import Container
from tagheir.function.telemetry import Metric, Telemetry
from tagheir.model import Lineage
from tagheir.planner import Decision, Plan
from tagheir.reconciler.round import GivenUp
from tagheir.tags import marker

MAX_PER_DAY = 2
_DAY = 24 * 3600
# Lists the endings of the ids that have a record. Most accounts have none, and then this one
# item is all that has to be read.
_INDEX = "put-backs"
_ENDING = 3
_REASON = (
    f"something keeps removing or resetting this tag, and tagheir has put it back {MAX_PER_DAY} "
    "times in a day. See Fights in the runbook"
)

# Whether it is no surprise that a resource has no marker, as with one that has just been launched.
ExpectsBare = Callable[[Lineage], bool]


class PutBacks:
    """One invocation's view of the records, each `{key: {"value", "times", "by"}}`."""

    def __init__(
        self, container: Container, telemetry: Telemetry, actors: Mapping[str, str]
    ) -> None:
        """`actors` has, for a resource's id, who an event says has changed its tags."""
        self._container, self._telemetry, self._actors = container, telemetry, actors
        self._clock = container.aws.clock
        self._endings: Document | None = None
        self._records: dict[str, Document] = {}
        self._reported: set[tuple[str, str]] = set()

    def screen(self, plans: Sequence[Plan], expects_bare: ExpectsBare) -> GivenUp:
        """The tags in these plans that have been put back too often to write again."""
        plans = [plan for plan in plans if plan.changes or plan.held_back]
        try:
            self._read(plans, expects_bare)
        except Unavailable:
            return {}
        given_up: dict[str, dict[tuple[str, str], str]] = {}
        for plan in plans:
            for change in (*plan.changes, *plan.held_back):
                entry = self._entry(plan, change)
                if entry and len(self._times_today(entry)) >= MAX_PER_DAY:
                    given_up.setdefault(plan.resource.id, {})[change.key, entry["value"]] = _REASON
                    self._report(plan, change, entry)
        return given_up

    def record(self, written: Sequence[Plan], expects_bare: ExpectsBare) -> None:
        changed = {}
        for plan in written:
            name = plan.resource.lasting_name
            record = dict(self._records.get(name, {}))
            for change in plan.changes:
                entry = self._entry(plan, change)
                # A new value from the policy or an owner starts afresh.
                record.pop(change.key, None)
                if entry or self._may_be_repeat(plan, change, expects_bare):
                    record[change.key] = {
                        "value": change.new,
                        "times": [*self._times_today(entry), int(self._clock.now())],
                        "by": self._actors.get(plan.resource.id) or entry.get("by"),
                    }
            if record != self._records.get(name, {}):
                changed[name] = self._records[name] = record
            self._container.last_written[name] = plan.put
        if changed:
            with suppress(Unavailable):
                self._add_to_index(changed)
                self._container.state.write({_id(name): record for name, record in changed.items()})

    def _read(self, plans: Sequence[Plan], expects_bare: ExpectsBare) -> None:
        if plans and self._endings is None:
            self._endings = self._container.state.read([_INDEX]).get(_INDEX, {})
        names = [
            plan.resource.lasting_name
            for plan in plans
            if plan.resource.lasting_name[-_ENDING:] in (self._endings or ())
            # The index may be a minute old, so it is not trusted where a repeat is likely.
            or any(self._may_be_repeat(plan, change, expects_bare) for change in plan.changes)
        ]
        found = self._container.state.read(map(_id, names))
        self._records |= {name: found.get(_id(name), {}) for name in names}

    def _may_be_repeat(self, plan: Plan, change: Decision, expects_bare: ExpectsBare) -> bool:
        tags, value = plan.resource.tags, change.new
        if value is None or change.old_origin:
            return False
        if (
            self._container.last_written.get(plan.resource.lasting_name, {}).get(change.key)
            == value
        ):
            return True
        # A corrected spelling has no origin, and the marker never lists it.
        if marker.MARKER_KEY in tags and change.origin:
            return marker.listed_origin(tags, change.key, value) is not None
        return not expects_bare(plan.lineage)

    def _entry(self, plan: Plan, change: Decision) -> Document:
        """The record of earlier put-backs of this very tag, if the change is another."""
        entry: Document = self._records.get(plan.resource.lasting_name, {}).get(change.key, {})
        return entry if entry.get("value") == change.new and not change.old_origin else {}

    def _times_today(self, entry: Document) -> list[int]:
        return [time for time in entry.get("times", ()) if time > self._clock.now() - _DAY]

    def _add_to_index(self, names: Iterable[str]) -> None:
        now = int(self._clock.now())
        added = {name[-_ENDING:]: now for name in names}
        self._container.state.update(
            _INDEX, lambda old: {e: t for e, t in old.items() if t > now - LIFETIME_SECONDS} | added
        )
        self._endings = (self._endings or {}) | added

    def _report(self, plan: Plan, change: Decision, entry: Document) -> None:
        name = plan.resource.id
        if (name, change.key) in self._reported:
            return
        self._reported.add((name, change.key))
        party = self._actors.get(name) or entry.get("by")
        self._telemetry.count(Metric.FIGHTS)
        self._telemetry.log(
            "warning",
            "fight",
            f"Not put back: {party or 'something'} keeps removing or resetting this tag",
            resource_id=name,
            key=change.key,
            wanted=change.new,
            found=change.old,
            other_party=party,
        )


def _id(resource_id: str) -> str:
    return f"put-back {resource_id}"
