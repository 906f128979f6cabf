"""Writes plans in as few calls as possible, and narrows a refused call down to its cause."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from tagheir.aws.errors import AwsError, Fault
from tagheir.aws.gateway import Aws, chunks
from tagheir.aws.kinds import api_for
from tagheir.aws.kinds.base import Tagger
from tagheir.aws.refusals import Refusals
from tagheir.model import Tags
from tagheir.planner import Plan
from tagheir.protected import is_protected

_TAG_ERRORS = ("TagPolicyViolation", "InvalidParameterValue", "InvalidTagKey.Malformed")


class Result(Enum):
    WRITTEN = auto()
    # There was nothing to write.
    UNCHANGED = auto()
    DRY_RUN = auto()
    # Not tried, because time ran out. Read it again before writing.
    UNTRIED = auto()
    # AWS is busy, or does not know the id yet.
    LATER = auto()
    # AWS turned down the tag that `Outcome.key` names; the others may go through.
    TAG_REFUSED = auto()
    FAILED = auto()


@dataclass(frozen=True, slots=True)
class Outcome:
    plan: Plan
    result: Result
    error: AwsError | None = None
    key: str | None = None


@dataclass(frozen=True)
class _Call:
    tagger: Tagger
    tags: Tags
    plans: Sequence[Plan]
    deleting: bool
    is_fragment: bool = False

    @property
    def kinds(self) -> frozenset[str]:
        return frozenset(plan.resource.kind for plan in self.plans)

    def ends(self, result: Result, error: AwsError | None = None) -> list[Outcome]:
        return [Outcome(plan, result, error) for plan in self.plans]


class Writer:
    def __init__(self, aws: Aws) -> None:
        self._aws = aws
        self._refusals = Refusals()

    def write(self, plans: Sequence[Plan], out_of_time: Callable[[], bool]) -> Iterator[Outcome]:
        """An outcome for each plan, as soon as it is known. At least one call is always made."""
        yield from (Outcome(plan, Result.UNCHANGED) for plan in plans if not plan.writes)
        queue = deque(_shared_calls([p for p in plans if p.put and not p.delete], deleting=False))
        # A plan's deletions go before its marker, which must not disown a tag that is still there.
        queue.extend(_shared_calls([plan for plan in plans if plan.delete], deleting=True))
        self._refusals.allow_another_try()
        throttled: AwsError | None = None
        progressed = False
        while queue:
            call = queue.popleft()
            half_done = not call.deleting and bool(call.plans[0].delete)
            if throttled:
                yield from call.ends(Result.LATER, throttled)
            elif refusal := self._refusals.foregone(call.kinds, call.is_fragment):
                yield from call.ends(_result_of(refusal), refusal)
            elif progressed and not half_done and out_of_time():
                yield from call.ends(Result.UNTRIED)
            elif (error := self._send(call)) is None:
                progressed = True
                remaining = [plan for plan in call.plans if call.deleting and plan.put]
                queue.extendleft(_shared_calls(remaining, deleting=False))
                done = [plan for plan in call.plans if not (call.deleting and plan.put)]
                yield from (Outcome(plan, Result.WRITTEN) for plan in done)
            elif error.passes:
                progressed = True
                # The bucket is empty, and the autoscalers need it more than we do.
                throttled = error if error.fault is Fault.THROTTLED else None
                yield from call.ends(Result.LATER, error)
            else:
                yield from self._narrow(call, error, queue)

    def _send(self, call: _Call) -> AwsError | None:
        if protected := [key for key in call.tags if is_protected(key)]:
            raise ValueError(f"a plan holds the protected keys {protected}")
        send = call.tagger.delete if call.deleting else call.tagger.put
        try:
            send(self._aws, [plan.resource for plan in call.plans], call.tags)
        except AwsError as error:
            return error
        self._refusals.accepted(call.kinds)
        return None

    def _narrow(self, call: _Call, error: AwsError, queue: deque[_Call]) -> list[Outcome]:
        """Settles the plans that the error accounts for, and queues smaller calls for the rest."""
        by_kind = defaultdict(list)
        for plan in call.plans:
            by_kind[plan.resource.kind].append(plan)
        if key := _refused_key(call, error):
            # A tag policy is enforced type by type, so each kind gets its own answer.
            if len(by_kind) == 1:
                return [Outcome(plan, Result.TAG_REFUSED, error, key) for plan in call.plans]
        else:
            self._refusals.refused(call.kinds, error)
        if len(call.plans) == 1:
            return call.ends(_result_of(error), error)

        named = set(re.findall(r"[\w-]+", error.message)) if error.fault is Fault.NOT_FOUND else ()
        missing = [plan for plan in call.plans if plan.resource.id in named]
        if missing:
            pieces = [[plan for plan in call.plans if plan.resource.id not in named]]
        elif len(by_kind) > 1:
            pieces = list(by_kind.values())
        else:
            pieces = list(chunks(call.plans, (len(call.plans) + 1) // 2))
        fragments = [replace(call, plans=piece, is_fragment=True) for piece in pieces if piece]
        if fragments and not call.is_fragment:
            # Try one piece now, a different kind each time: a success shows that not all is denied.
            queue.appendleft(fragments.pop(self._refusals.total % len(fragments)))
        queue.extend(fragments)
        return [Outcome(plan, Result.LATER, error) for plan in missing]


def _shared_calls(plans: Sequence[Plan], deleting: bool) -> Iterator[_Call]:
    groups = defaultdict(list)
    for plan in plans:
        tags = plan.delete if deleting else plan.put
        groups[api_for(plan.resource.kind).tagger, frozenset(tags.items())].append(plan)
    for (tagger, pairs), members in groups.items():
        for some in chunks(members, tagger.ids_per_call):
            yield _Call(tagger, dict(pairs), some, deleting)


def _refused_key(call: _Call, error: AwsError) -> str | None:
    if call.deleting or error.code not in _TAG_ERRORS:
        return None
    new_keys = [change.key for change in call.plans[0].changes if change.key in call.tags]
    return next((key for key in new_keys if f"'{key}'" in error.message), None)


def _result_of(error: AwsError) -> Result:
    return Result.LATER if error.fault is Fault.NOT_FOUND else Result.FAILED
