"""What `apply` and `undo` share: show, ask, read again, and write only what was shown."""

import shlex
import signal
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rich.console import RenderableType

from tagheir.planner import Plan
from tagheir_cli.errors import Failure
from tagheir_cli.journal import JournalWriter, check_is_new
from tagheir_cli.options import Writing
from tagheir_cli.run import Approved, Job, Run
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views import terminal
from tagheir_cli.views.terminal import counted, text
from tagheir_cli.workspace import Workspace


@dataclass(frozen=True)
class Proposal:
    """What a command would write in one account and Region."""

    plans: Sequence[Plan]
    warnings: Sequence[str]
    # Something could not be read, so even writing all of it does not finish the job.
    is_partial: bool = False


@dataclass(frozen=True)
class WritingCommand:
    name: str
    propose: Callable[[Workspace], Proposal]
    job: Callable[[Workspace], Job]


def confirm_and_write(workspace: Workspace, command: WritingCommand, how: Writing) -> int:
    """Returns the exit code."""
    check_is_new(how.journal)
    proposal, as_json = command.propose(workspace), workspace.common.output == "json"
    plans, warnings = proposal.plans, proposal.warnings
    if not (as_json and how.yes):
        show_before_asking(plan_view.as_text(plans, how.show_all), as_json)
    terminal.warn(*warnings)

    job = command.job(workspace)
    run, journal = Run(Approved(plans), job), None
    if run.approved:
        aws = workspace.aws
        terminal.show(
            text((f"In account {aws.account}, Region {aws.region}.", "bold")), stderr=True
        )
        terminal.confirm(f"Write to {counted(len(run.approved), 'resource')}?", how.yes)
        journal = JournalWriter(how.journal, command.name, aws.account, aws.region)
        terminal.note(
            f"To take this run back: tagheir undo --journal {shlex.quote(str(journal.path))}"
        )
        job.writer.before_call = journal.before_call
        with on_signals(signal.default_int_handler, signal.SIGTERM):
            run.write()

    if as_json:
        result = run.as_json() | {"journal": journal and str(journal.path), "warnings": warnings}
        terminal.show_json({**plan_view.as_json(plans), **result})
    elif run.approved:
        terminal.show(text((f"Wrote to {counted(len(run.written), 'resource')}.", "bold")))
    for failure in failure_lines(run.failed):
        terminal.show(text(("Error: ", "bold red"), failure), stderr=True)
    return 1 if run.failed or proposal.is_partial else 0


def show_before_asking(lines: Iterable[RenderableType], as_json: bool) -> None:
    try:
        terminal.show_each(lines, stderr=as_json)
    except (BrokenPipeError, SystemExit) as error:
        # rich exits when its reader has gone, as `head` does.
        raise Failure("the output was cut off, so nothing was written. Drop the pipe.") from error


def failure_lines(failed: dict[str, str]) -> Iterator[str]:
    by_cause = defaultdict(list)
    for resource_id, cause in failed.items():
        by_cause[cause].append(resource_id)
    for cause, ids in by_cause.items():
        examples = ", ".join(ids[:5]) + (" ..." if len(ids) > 5 else "")
        yield f"{counted(len(ids), 'resource')} not fully written ({examples}): {cause}"


@contextmanager
def on_signals(handler: Callable[..., Any], *signals: signal.Signals) -> Iterator[None]:
    """A person stops a run with Ctrl-C, and a pipeline that is cancelled with SIGTERM."""
    before = {each: signal.signal(each, handler) for each in signals}
    try:
        yield
    finally:
        for each, earlier in before.items():
            signal.signal(each, earlier)
