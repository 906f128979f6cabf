"""Writes approved plans against fresh tags, and nothing that was not shown."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from tagheir.aws.errors import AwsError
from tagheir.aws.writer import Outcome, Result, Writer
from tagheir.model import Ref
from tagheir.planner import Plan
from tagheir.reconciler import Backlog, Round
from tagheir_cli.errors import describe, explained, is_about_credentials
from tagheir_cli.views import terminal

_MOVED_ON = "changed since the plan was shown. Run the command again."
INTERRUPTED = "the run was interrupted. Run the command again to finish."


class Job(Protocol):
    """How a command plans resources afresh, and writes those plans."""

    writer: Writer

    def reread(self, refs: Sequence[Ref]) -> Round: ...

    def write(self, planned: Round) -> Iterator[Outcome]: ...


class Approved:
    """All that has to be kept of the plans that were shown."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        self.effects = {plan.resource.ref: _effects(plan) for plan in plans if plan.writes}
        self.backlog = Backlog()
        for plan in (plan for plan in plans if plan.writes):
            self.backlog.add(plan)


class Run:
    """Writes the approved plans, and can say at any moment what has become of each."""

    def __init__(self, approved: Approved, job: Job) -> None:
        self.approved = approved.effects
        self.written: list[str] = []
        self.failed: dict[str, str] = {}
        self._job, self._backlog = job, approved.backlog
        self._unsettled = set(self.approved)

    def write(self, must_stop: Callable[[], bool] = lambda: False) -> None:
        """Does not raise: whatever stops it, the caller still has a summary to give."""
        try:
            with terminal.progress("Writing tags") as advance:
                while self._backlog:
                    if must_stop():
                        raise KeyboardInterrupt
                    before = len(self._unsettled)
                    self._round(self._backlog.take().refs)
                    advance(before - len(self._unsettled))
        except (KeyboardInterrupt, Exception) as error:
            cause = explained(error).message if isinstance(error, Exception) else INTERRUPTED
            self.failed |= {ref.id: cause for ref in sorted(self._unsettled)}

    def _round(self, refs: Sequence[Ref]) -> None:
        planned, again = self._job.reread(refs), set()
        for ref in refs:
            if error := planned.failures.get(ref.kind):
                self._fail(ref, error)
        shown = []
        for plan in planned.plans:
            if _effects(plan) - self.approved[plan.resource.ref]:
                self.failed[plan.resource.id] = _MOVED_ON
            elif plan.waits and not plan.writes:
                self.failed[plan.resource.id] = plan.waits[0].reason
            else:
                shown.append(plan)
        for outcome in self._job.write(replace(planned, plans=shown)):
            ref = outcome.plan.resource.ref
            if outcome.result is Result.UNTRIED:
                self._backlog.add(outcome.plan)
                again.add(ref)
            elif outcome.result is Result.WRITTEN:
                self.written.append(ref.id)
                self._unsettled.discard(ref)
            elif outcome.error:
                self._fail(ref, outcome.error)
        self._unsettled -= set(refs) - again

    def _fail(self, ref: Ref, error: AwsError) -> None:
        if is_about_credentials(error):
            raise error
        self.failed[ref.id] = describe(error)

    def as_json(self) -> dict[str, Any]:
        failed = [{"id": name, "cause": cause} for name, cause in sorted(self.failed.items())]
        return {"written": sorted(self.written), "failed": failed}


def _effects(plan: Plan) -> set[tuple[str, str | None, str | None]]:
    return {(change.key, change.old, change.new) for change in plan.changes}
