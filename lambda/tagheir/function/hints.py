"""Tags the resources that a batch's events name, and comes back for those that are not ready."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tagheir.aws import inventory
from tagheir.aws.errors import AwsError, Fault
from tagheir.aws.gateway import chunks
from tagheir.aws.inventory import Failures
from tagheir.aws.lazy import lazy
from tagheir.aws.linking import linked
from tagheir.aws.writer import Outcome, Result
from tagheir.events.work import AWAITS_GROUP, Hint
from tagheir.function.creators import creations_among
from tagheir.function.hint_selection import merged, of_interest
from tagheir.function.invocation import Invocation, retry_delay
from tagheir.function.messages import retry_message
from tagheir.function.telemetry import Metric
from tagheir.model import Lineage, Origin, Ref, Resource, kinds, naming
from tagheir.planner import Plan
from tagheir.planner.backfill import last_activity, waits_for_backfill
from tagheir.reconciler import Backlog, Round
from tagheir.reconciler.round import FRESH_SECONDS

MAX_ATTEMPTS = 10
# For what may never happen: a volume can be detached again, a denial can be permanent.
FEW_ATTEMPTS = 6
HINTS_PER_MESSAGE = 100
_HINTS_PER_PAGE = 500
# After this long, what is left goes back on the queue, behind the events that came meanwhile.
_MAX_SECONDS = 60
# For this long after its launch, a resource is expected to have none of our tags.
_NEW_SECONDS = 3600
# Another invocation, handling another event of the same launch, may write a fallback over the
# creator. So the creator's event is looked at once more, when any such write must have landed.
_CONFIRM_SECONDS = 2 * FRESH_SECONDS
_TO_CONFIRM = "its creator was written, and is checked once more"


@dataclass(frozen=True)
class _Wait:
    reason: str
    attempts: int = MAX_ATTEMPTS


_NO_GROUP_YET = _Wait("it does not carry its group's name yet", FEW_ATTEMPTS)
_OUT_OF_TIME = _Wait("the invocation ran out of time")


def follow_hints(invocation: Invocation, hints: Sequence[Hint]) -> set[str]:
    """Returns the ids whose messages have to be delivered again."""
    return _Run(invocation, hints).run()


class _Run:
    """One batch's hints, and what each of them is still waiting for."""

    def __init__(self, invocation: Invocation, hints: Sequence[Hint]) -> None:
        self._invocation, self._aws = invocation, invocation.container.aws
        self._telemetry, self._wanted = invocation.telemetry, invocation.policy.resources
        self._reconciler = invocation.reconciler(invocation.container.new_memory(), for_events=True)
        self._further = invocation.policy.follows_further_parents
        self._hints = merged(of_interest(hints, invocation.policy))
        # For each child of an image, a NAT gateway or an endpoint, the id of that.
        self._listed_by: dict[str, str] = {}
        self._to_confirm: set[str] = set()
        self._waits: dict[str, list[_Wait]] = defaultdict(list)
        self._backlog = Backlog()
        # For each resource in the backlog, the hints that it belongs to.
        self._put_off: dict[Ref, list[Hint]] = {}
        self._failed: set[str] = set()
        self._timed: set[str] = set()
        self._has_written = False

    def run(self) -> set[str]:
        # Apart, so that a service that is slow to answer holds up nothing in another.
        by_service = defaultdict(list)
        for hint in self._hints.values():
            by_service[kinds.KINDS[hint.resource.kind].service].append(hint)
        pages = [some for hints in by_service.values() for some in chunks(hints, _HINTS_PER_PAGE)]
        while pages or self._backlog:
            if pages:
                self._page(pages.pop(0))
            else:
                self._from_backlog()
            if self._invocation.deadline.has_used(_MAX_SECONDS):
                break
        unfinished = (*pages, *(self._put_off[ref] for ref in self._backlog.refs))
        self._retry({hint.resource.id for hints in unfinished for hint in hints})
        return self._failed

    def _page(self, hints: Sequence[Hint]) -> None:
        aws, read_at = self._aws, self._aws.clock.now()
        failures: Failures = {}
        named = inventory.by_ref(aws, (hint.resource for hint in hints), failures)
        for kind, error in failures.items():
            self._could_not_read([hint for hint in hints if hint.resource.kind == kind], error)
        hints = [hint for hint in hints if hint.resource.kind not in failures]
        of_children: Failures = {}
        family = inventory.with_children(aws, named, self._wanted, failures=of_children)
        for kind, error in of_children.items():
            parents = [hint for hint in hints if hint.resource.kind in kinds.parents_of(kind)]
            self._could_not_read(parents, error, fails=False)
        found, readable = {r.id: r for r in family}, set(self._wanted) - of_children.keys()
        for hint in hints:
            self._waits[hint.resource.id] += self._not_ready(hint, found, readable)
        self._reconciler.creations |= creations_among(hints, found)
        self._listed_by |= {
            child.id: r.id
            for r in named
            if kinds.KINDS[r.kind].lists_children
            for child in r.children
        }

        lineages = linked(aws, family, self._wanted, just_made=True, further=self._further)
        lineages = [lineage for lineage in lineages if not self._is_old_child(lineage)]
        if any(rule.skip for rule in self._invocation.policy.rules):
            # The group that is still to be named might be one that a rule skips.
            early = {
                hint.resource.id
                for hint in hints
                if _NO_GROUP_YET in self._waits[hint.resource.id] and hint.attempt < FEW_ATTEMPTS
            }
            lineages = [x for x in lineages if not early & {x.resource.id, x.resource.parent_id}]
        self._telemetry.count("resources", len(lineages))
        self._write(self._reconciler.plan(lineages, read_at))

    def _from_backlog(self) -> None:
        refs = self._backlog.take().refs
        planned = self._reconciler.reread(refs)
        for kind, error in planned.failures.items():
            hints = [hint for ref in refs if ref.kind == kind for hint in self._put_off[ref]]
            self._could_not_read(hints, error, fails=False)
        # Reads are eventually consistent, so one that showed a moment ago may be hidden again.
        shown = {p.resource.ref for p in planned.plans} | {x.resource.ref for x in planned.deferred}
        for ref in refs:
            for hint in (
                self._put_off[ref] if ref not in shown and ref.kind not in planned.failures else ()
            ):
                self._waits[hint.resource.id].append(_Wait(f"EC2 does not show {ref.id}"))
        self._write(planned)

    def _write(self, planned: Round) -> None:
        for lineage in planned.deferred:
            self._defer(lineage)
        for outcome in self._invocation.write(self._reconciler, planned, self._is_new):
            if outcome.result is Result.UNTRIED:
                self._defer(outcome.plan)
            else:
                self._settle(outcome)

    def _defer(self, item: Plan | Lineage) -> None:
        self._backlog.add(item)
        self._put_off[item.resource.ref] = self._hints_about(item.resource)

    def _is_old_child(self, lineage: Lineage) -> bool:
        """A new image can be made of old snapshots, which still have to wait for `backfill`."""
        name, invocation = lineage.resource.id, self._invocation
        if name not in self._listed_by or name in self._hints or self._is_new(lineage):
            return False
        return waits_for_backfill(invocation.policy, lineage, lambda: self._deployed_at)

    @lazy
    def _deployed_at(self) -> float:
        return self._invocation.queue.created_at()

    def _is_new(self, lineage: Lineage) -> bool:
        active = last_activity(lineage)
        return active is None or active > self._aws.clock.now() - _NEW_SECONDS

    def _hints_about(self, resource: Resource) -> list[Hint]:
        lister = self._listed_by.get(resource.id)
        related = dict.fromkeys((resource.id, resource.parent_id, lister, *resource.attached_to))
        return [self._hints[name] for name in related if name in self._hints]

    def _could_not_read(self, hints: Sequence[Hint], error: AwsError, fails: bool = True) -> None:
        """Without `fails`, a lasting error is left to the sweep, and the hints' messages pass."""
        ids = sorted({hint.resource.id for hint in hints})
        if error.retryable:
            for resource_id in ids:
                self._waits[resource_id].append(_Wait(str(error)))
            return
        self._failed.update(ids if fails else ())
        self._telemetry.failure("Read failed", resource_ids=ids, error=str(error))

    def _not_ready(
        self, hint: Hint, found: dict[str, Resource], wanted: set[str]
    ) -> Iterator[_Wait]:
        resource = found.get(hint.resource.id)
        if resource is None:
            yield _Wait("EC2 does not show it")
            return
        if resource.ended:
            return
        if resource.awaits_volumes and kinds.VOLUME in wanted:
            yield _Wait("it has no volumes yet")
        if resource.awaits_children and self._further:
            yield _Wait("it is still pending")
        # An image can be made from another account's snapshots, which never show.
        for child in resource.children if resource.kind != kinds.IMAGE else ():
            if child.id not in found and child.kind in wanted:
                yield _Wait(f"EC2 does not show its {child.id} yet")
        if hint.awaits == AWAITS_GROUP:
            if naming.GROUP_TAG not in resource.tags:
                yield _NO_GROUP_YET
        elif hint.awaits and hint.awaits not in resource.attached_to:
            yield _Wait(f"EC2 does not show it attached to {hint.awaits}", FEW_ATTEMPTS)

    def _settle(self, outcome: Outcome) -> None:
        hints, policy = self._hints_about(outcome.plan.resource), self._invocation.policy
        self._has_written |= outcome.result is Result.WRITTEN
        self._telemetry.record(outcome, hints[0].event_id if hints else "", policy)
        waits = [
            _Wait(gap.reason, MAX_ATTEMPTS if gap.retryable else FEW_ATTEMPTS)
            for gap in outcome.plan.waits
        ]
        if outcome.result is Result.LATER:
            waits.append(_Wait(str(outcome.error)))
        # Delivering the message again would only be denied again. The denial has its own alarm,
        # and the next sweep catches up. Only a creator is beyond a sweep.
        is_denied = outcome.error is not None and outcome.error.fault is Fault.DENIED
        for hint in hints:
            self._waits[hint.resource.id] += waits
            if outcome.result is Result.FAILED and (hint.creator or not is_denied):
                self._failed.add(hint.resource.id)
            elif outcome.result is Result.WRITTEN:
                self._time(hint)
                if any(change.origin is Origin.CREATOR for change in outcome.plan.changes):
                    self._to_confirm.add(hint.resource.id)

    def _time(self, hint: Hint) -> None:
        if hint.event_time is not None and hint.resource.id not in self._timed:
            self._timed.add(hint.resource.id)
            seconds = self._aws.clock.now() - hint.event_time
            self._telemetry.measure(Metric.SECONDS_TO_TAG, "Seconds", round(max(0, seconds), 1))

    def _retry(self, unfinished: set[str]) -> None:
        due: dict[int, dict[Hint, str]] = defaultdict(dict)
        self._hints |= {n: replace(self._hints[n], wrote_creator=True) for n in self._to_confirm}
        # While there is progress, running out of time is not counted as a failed attempt.
        is_advancing = self._has_written or len(unfinished) < len(self._hints)
        for resource_id in sorted(unfinished):
            if is_advancing and not self._waits[resource_id]:
                due[0][self._hints[resource_id]] = _OUT_OF_TIME.reason
            else:
                self._waits[resource_id].append(_OUT_OF_TIME)
        for resource_id, waits in self._waits.items():
            if not waits:
                continue
            hint, wait = self._hints[resource_id], max(waits, key=lambda wait: wait.attempts)
            if hint.attempt < wait.attempts:
                due[retry_delay(hint.attempt)][replace(hint, attempt=hint.attempt + 1)] = (
                    wait.reason
                )
                continue
            self._telemetry.count(Metric.GAVE_UP)
            self._telemetry.log(
                "warning",
                "gave-up",
                f"Not ready after {hint.attempt} attempts; left to the sweep",
                resource_id=resource_id,
                event_id=hint.event_id,
                cause=wait.reason,
            )
        again = {hint.resource.id for causes in due.values() for hint in causes}
        for hint in (self._hints[name] for name in sorted(self._to_confirm - again)):
            if hint.creator and hint.attempt < MAX_ATTEMPTS:
                due[_CONFIRM_SECONDS][replace(hint, attempt=hint.attempt + 1)] = _TO_CONFIRM

        for delay, causes in due.items():
            for some in chunks(list(causes), HINTS_PER_MESSAGE):
                self._requeue(delay, {hint: causes[hint] for hint in some})

    def _requeue(self, delay: int, causes: dict[Hint, str]) -> None:
        waiting = [{"resource_id": hint.resource.id, "cause": why} for hint, why in causes.items()]
        message = retry_message(list(causes))
        try:
            self._invocation.queue.send(message, delay)
        except AwsError as error:
            self._failed.update(hint.resource.id for hint in causes)
            self._telemetry.failure("Could not queue a retry", waiting=waiting, error=str(error))
        else:
            self._telemetry.count(Metric.RETRIES, len(causes))
            text = f"Not ready; another attempt follows in {delay} s"
            self._telemetry.log("info", "retry", text, waiting=waiting)
