"""Tags the resources that a batch's events name, and comes back for those that are not ready."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tagheir.aws import inventory, walk
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import chunks
from tagheir.aws.writer import Outcome, Result
from tagheir.events.work import AWAITS_GROUP, Hint
from tagheir.function.invocation import Invocation, retry_delay
from tagheir.function.messages import retry_message
from tagheir.function.telemetry import Metric
from tagheir.model import Resource, kinds, naming

MAX_ATTEMPTS = 10
# For what may never happen: a volume can be detached again, a denial can be permanent.
FEW_ATTEMPTS = 6
HINTS_PER_MESSAGE = 100


@dataclass(frozen=True)
class _Wait:
    reason: str
    attempts: int = MAX_ATTEMPTS


_NO_GROUP_YET = _Wait("it does not carry its group's name yet", FEW_ATTEMPTS)


def follow_hints(invocation: Invocation, hints: Sequence[Hint]) -> set[str]:
    """Returns the ids whose messages have to be delivered again."""
    return _Run(invocation, hints).run()


class _Run:
    """One batch's hints, and what each of them is still waiting for."""

    def __init__(self, invocation: Invocation, hints: Sequence[Hint]) -> None:
        self._invocation = invocation
        self._telemetry = invocation.telemetry
        self._wanted = invocation.reconciler.policy.resources
        listed = walk.stages(self._wanted)
        self._hints = _merged([h for h in hints if h.resource.kind in listed])
        self._waits: dict[str, list[_Wait]] = defaultdict(list)
        self._failed: set[str] = set()
        self._timed: set[str] = set()

    def run(self) -> set[str]:
        # Apart, so that a read that fails in one service holds up nothing in another.
        by_service = defaultdict(list)
        for resource_id, hint in self._hints.items():
            by_service[kinds.KINDS[hint.resource.kind].service].append(resource_id)
        for ids in by_service.values():
            try:
                self._reconcile(ids)
            except AwsError as error:
                self._could_not_read(ids, error)
        self._retry()
        return self._failed

    def _reconcile(self, ids: Sequence[str]) -> None:
        reconciler = self._invocation.reconciler
        aws = reconciler.aws
        named = inventory.by_ref(aws, (self._hints[name].resource for name in ids))
        family = inventory.with_children(aws, named, self._wanted)
        found = {resource.id: resource for resource in family}
        for resource_id in ids:
            self._waits[resource_id] += self._not_ready(self._hints[resource_id], found)
        lineages = inventory.linked(aws, family, self._wanted, just_made=True)
        if any(rule.skip for rule in reconciler.policy.rules):
            # The group that is still to be named might be one that a rule skips.
            early = {
                name
                for name in ids
                if _NO_GROUP_YET in self._waits[name] and self._hints[name].attempt < FEW_ATTEMPTS
            }
            lineages = [x for x in lineages if not early & {x.resource.id, x.resource.parent_id}]
        plans = reconciler.plan_to_write(lineages)
        self._telemetry.count("resources", len(plans))
        for outcome in reconciler.write(plans, out_of_time=self._invocation.deadline.is_near):
            self._settle(outcome)

    def _could_not_read(self, ids: Sequence[str], error: AwsError) -> None:
        if error.retryable:
            for resource_id in ids:
                self._waits[resource_id].append(_Wait(str(error)))
            return
        self._failed.update(ids)
        self._telemetry.failure("Read failed", resource_ids=ids, error=str(error))

    def _not_ready(self, hint: Hint, found: dict[str, Resource]) -> Iterator[_Wait]:
        resource = found.get(hint.resource.id)
        if resource is None:
            yield _Wait("EC2 does not show it")
            return
        if resource.ended:
            return
        if resource.awaits_volumes and kinds.VOLUME in self._wanted:
            yield _Wait("it has no volumes yet")
        for child in resource.children:
            if child.id not in found and child.kind in self._wanted:
                yield _Wait(f"EC2 does not show its {child.id} yet")
        if hint.awaits == AWAITS_GROUP:
            if naming.GROUP_TAG not in resource.tags:
                yield _NO_GROUP_YET
        elif hint.awaits and hint.awaits not in resource.attached_to:
            yield _Wait(f"EC2 does not show it attached to {hint.awaits}", FEW_ATTEMPTS)

    def _settle(self, outcome: Outcome) -> None:
        resource = outcome.plan.resource
        related = (resource.id, resource.parent_id, *resource.attached_to)
        hints = [self._hints[name] for name in dict.fromkeys(related) if name in self._hints]
        policy = self._invocation.reconciler.policy
        self._telemetry.record(outcome, hints[0].event_id if hints else "", policy.required)
        waits = [
            _Wait(gap.reason, MAX_ATTEMPTS if gap.retryable else FEW_ATTEMPTS)
            for gap in outcome.plan.waits
        ]
        if outcome.result in (Result.LATER, Result.UNTRIED):
            waits.append(_Wait(str(outcome.error or "the invocation ran out of time")))
        for hint in hints:
            self._waits[hint.resource.id] += waits
            if outcome.result is Result.FAILED:
                self._failed.add(hint.resource.id)
            elif outcome.result is Result.WRITTEN:
                self._time(hint)

    def _time(self, hint: Hint) -> None:
        if hint.event_time is not None and hint.resource.id not in self._timed:
            self._timed.add(hint.resource.id)
            seconds = self._invocation.reconciler.aws.clock.now() - hint.event_time
            self._telemetry.measure(Metric.SECONDS_TO_TAG, "Seconds", round(max(0, seconds), 1))

    def _retry(self) -> None:
        due: dict[int, dict[Hint, str]] = defaultdict(dict)
        for resource_id, waits in self._waits.items():
            if not waits:
                continue
            hint, wait = self._hints[resource_id], max(waits, key=lambda wait: wait.attempts)
            if hint.attempt < wait.attempts:
                due[hint.attempt][hint] = wait.reason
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
        for attempt, causes in due.items():
            for some in chunks(list(causes), HINTS_PER_MESSAGE):
                self._requeue(attempt, {hint: causes[hint] for hint in some})

    def _requeue(self, attempt: int, causes: dict[Hint, str]) -> None:
        waiting = [{"resource_id": hint.resource.id, "cause": why} for hint, why in causes.items()]
        message = retry_message([replace(hint, attempt=attempt + 1) for hint in causes])
        delay = retry_delay(attempt)
        try:
            self._invocation.queue.send(message, delay)
        except AwsError as error:
            self._failed.update(hint.resource.id for hint in causes)
            self._telemetry.failure("Could not queue a retry", waiting=waiting, error=str(error))
        else:
            self._telemetry.count(Metric.RETRIES, len(causes))
            text = f"Not ready; attempt {attempt + 1} follows in {delay} s"
            self._telemetry.log("info", "retry", text, waiting=waiting)


def _merged(hints: Sequence[Hint]) -> dict[str, Hint]:
    """One hint for each resource: the first event, the latest expectation, the lowest count."""
    merged: dict[str, Hint] = {}
    for hint in sorted(hints, key=lambda hint: hint.event_time or 0):
        first = merged.setdefault(hint.resource.id, hint)
        merged[hint.resource.id] = replace(
            first,
            awaits=hint.awaits or first.awaits,
            attempt=max(1, min(hint.attempt, first.attempt)),
        )
    return merged
