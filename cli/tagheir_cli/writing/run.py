"""Writes approved plans against fresh tags, and nothing that was not shown."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Protocol

from tagheir.aws.errors import AwsError
from tagheir.aws.writer import Outcome, Result, Writer
from tagheir.model import Ref
from tagheir.reconciler import STALLED, Backlog, Round, Task
from tagheir_cli.basics import terminal
from tagheir_cli.basics.errors import describe, explained, is_about_credentials
from tagheir_cli.writing.approval import Approved

_MOVED_ON = "changed since the plan was shown. Run the command again."
INTERRUPTED = "the run was interrupted. Run the command again to finish."


class Job(Protocol):
    """How a command plans resources afresh, and writes those plans."""

    writer: Writer

    def reread(self, refs: Sequence[Ref]) -> Round: ...

    def write(self, planned: Round) -> Iterator[Outcome]: ...


class Run(Task):
    """Each approved resource ends as written, no longer needed, or failed with a cause.

    One that got only some of the changes that were shown is both written and failed.
    """

    def __init__(self, approved: Approved, job: Job) -> None:
        self._approved, self._job = approved, job
        self.approved = approved.effects.keys()
        self.written: list[str] = []
        self.no_longer_needed: list[str] = []
        self.failed: dict[str, str] = {}

    def carry_out(self, must_stop: Callable[[], bool]) -> None:
        """Does not raise: whatever stops it, the caller still has a summary to give."""
        cause = INTERRUPTED
        try:
            with terminal.progress("Writing tags") as advance:
                self._advance = advance
                if not must_stop():
                    self.drain(must_stop)
        except KeyboardInterrupt:
            pass
        except Exception as error:
            cause = explained(error).message
        settled = {*self.written, *self.no_longer_needed, *self.failed}
        self.failed |= {ref.id: cause for ref in sorted(self.approved) if ref.id not in settled}

    @property
    def backlog(self) -> Backlog:
        return self._approved.backlog

    def reread(self, refs: Sequence[Ref]) -> Round:
        return self._job.reread(refs)

    def write(self, planned: Round) -> Iterator[Outcome]:
        self.failed |= {
            plan.resource.id: _MOVED_ON for plan in planned.plans if not self._approved.covers(plan)
        }
        covered = list(filter(self._approved.covers, planned.plans))
        return self._job.write(replace(planned, plans=covered))

    def settle(self, outcome: Outcome, planned: Round) -> bool:
        plan, name = outcome.plan, outcome.plan.resource.id
        if outcome.error:
            self._fail(name, outcome.error)
        elif plan.waits and not (plan.writes and self._approved.is_fulfilled_by(plan)):
            # Something that was read for the plan that was shown cannot be read now.
            self.failed[name] = plan.waits[0].reason
        if outcome.result is Result.WRITTEN:
            self.written.append(name)
        elif name not in self.failed:
            self.no_longer_needed.append(name)
        self._advance(outcome.result is not Result.TAG_REFUSED)
        return True

    def could_not_read(self, refs: Sequence[Ref], error: AwsError) -> bool:
        for ref in refs:
            self._fail(ref.id, error)
        return False

    def not_shown(self, ref: Ref) -> None:
        if ref.id not in self.failed:
            self.no_longer_needed.append(ref.id)

    def give_up(self, refs: Sequence[Ref]) -> None:
        self.failed |= {ref.id: f"{STALLED}. Run the command again." for ref in refs}

    def _fail(self, name: str, error: AwsError) -> None:
        if is_about_credentials(error):
            raise error
        self.failed[name] = describe(error)
