"""What `apply` and `undo` share: show, ask, read again, and write only what was shown."""

import shlex
import signal
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Protocol

from tagheir.aws.errors import AwsError
from tagheir.aws.writer import Outcome, Result, Writer
from tagheir.model import Ref
from tagheir.planner import Plan
from tagheir.reconciler import Backlog, Round
from tagheir_cli.errors import Failure, describe, explained, is_about_credentials
from tagheir_cli.journal import JournalWriter
from tagheir_cli.options import Writing
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views import terminal
from tagheir_cli.views.terminal import counted, text
from tagheir_cli.workspace import Workspace

_MOVED_ON = "changed since the plan was shown. Run the command again."
_INTERRUPTED = "the run was interrupted. Run the command again to finish."


class Job(Protocol):
    """How a command plans resources afresh, and writes those plans."""

    writer: Writer

    def reread(self, refs: Sequence[Ref]) -> Round: ...

    def write(self, planned: Round) -> Iterator[Outcome]: ...


def confirm_and_write(
    workspace: Workspace,
    command: str,
    plans: Sequence[Plan],
    job: Job,
    how: Writing,
    warnings: Sequence[str],
) -> bool:
    """Returns whether everything was written."""
    as_json = workspace.common.output == "json"
    if not (as_json and how.yes):
        try:
            terminal.show(*plan_view.as_text(plans, how.show_all), stderr=as_json)
        except (BrokenPipeError, SystemExit) as error:
            # rich exits when its reader has gone, as `head` does.
            raise Failure(
                "the output was cut off, so nothing was written. Drop the pipe."
            ) from error
    terminal.warn(*warnings)
    run, journal = _Run([plan for plan in plans if plan.writes], job), None
    if run.approved:
        aws = workspace.aws
        terminal.show(
            text((f"In account {aws.account}, Region {aws.region}.", "bold")), stderr=True
        )
        terminal.confirm(f"Write to {counted(len(run.approved), 'resource')}?", how.yes)
        journal = JournalWriter(how.journal, command, aws.account, aws.region)
        terminal.note(
            f"To take this run back: tagheir undo --journal {shlex.quote(str(journal.path))}"
        )
        job.writer.before_call = journal.before_call
        run.write()
    if as_json:
        result = run.as_json() | {"journal": journal and str(journal.path), "warnings": warnings}
        terminal.show_json({**plan_view.as_json(plans), **result})
    elif run.approved:
        terminal.show(text((f"Wrote to {counted(len(run.written), 'resource')}.", "bold")))
    _show_failures(run.failed)
    return not run.failed


def _show_failures(failed: dict[str, str]) -> None:
    by_cause = defaultdict(list)
    for resource_id, cause in failed.items():
        by_cause[cause].append(resource_id)
    for cause, ids in by_cause.items():
        examples = ", ".join(ids[:5]) + (" ..." if len(ids) > 5 else "")
        failure = f"{counted(len(ids), 'resource')} not fully written ({examples}): {cause}"
        terminal.show(text(("Error: ", "bold red"), failure), stderr=True)


class _Run:
    """Writes the approved plans, and can say at any moment what has become of each."""

    def __init__(self, plans: Sequence[Plan], job: Job) -> None:
        self.approved = {plan.resource.ref: _effects(plan) for plan in plans}
        self.written: list[str] = []
        self.failed: dict[str, str] = {}
        self._job, self._backlog = job, Backlog()
        self._unsettled = set(self.approved)
        for plan in plans:
            self._backlog.add(plan)

    def write(self) -> None:
        """Does not raise: whatever stops it, the caller still has a summary to give."""
        try:
            with _terminating_like_ctrl_c(), terminal.progress("Writing tags") as advance:
                while self._backlog:
                    before = len(self._unsettled)
                    self._round(self._backlog.take().refs)
                    advance(before - len(self._unsettled))
        except (KeyboardInterrupt, Exception) as error:
            cause = explained(error).message if isinstance(error, Exception) else _INTERRUPTED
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


@contextmanager
def _terminating_like_ctrl_c() -> Iterator[None]:
    """A pipeline that is cancelled sends SIGTERM."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _effects(plan: Plan) -> set[tuple[str, str | None, str | None]]:
    return {(change.key, change.old, change.new) for change in plan.changes}
