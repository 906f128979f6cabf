"""`apply` and `undo` in many accounts and Regions: show everything, ask once, then write."""

import shlex
import signal
from collections.abc import Collection
from pathlib import Path
from threading import Event

from tagheir_cli.fleet.fleet import Fleet, PlaceFailure
from tagheir_cli.fleet.places import Place
from tagheir_cli.fleet.plans import AllPlans, Shown
from tagheir_cli.fleet.spool import Shelf, Spool
from tagheir_cli.journal import JournalWriter, new_folder
from tagheir_cli.options import Common, Writing
from tagheir_cli.run import Approved, Run
from tagheir_cli.views import terminal
from tagheir_cli.views.terminal import counted, text
from tagheir_cli.workspace import Workspace
from tagheir_cli.writing import WritingCommand, failure_lines, on_signals, show_before_asking


def confirm_and_write_all(fleet: Fleet, command: WritingCommand, how: Writing) -> int:
    """Returns the exit code."""
    as_json, everywhere = fleet.home.common.output == "json", AllPlans()
    # What was shown waits on disk for the answer.
    shelf, approved = Shelf[Approved](), dict[Place, int]()

    def propose(workspace: Workspace, place: Place) -> tuple[Shown, Approved]:
        its = command.propose(workspace)
        return Shown.of(its.plans, how.show_all, its.warnings, its.is_partial), Approved(its.plans)

    for place, (shown, to_write) in fleet.each("Planning", propose):
        everywhere.add(place, shown)
        if to_write.effects:
            approved[place] = shelf.put(to_write)
    fleet.check_matched(everywhere.counts["resources"])
    if not (as_json and how.yes):
        show_before_asking(everywhere.as_text(), as_json)
    for warning in everywhere.warnings:
        terminal.warn(warning)

    written, failed, folder = Spool[dict[str, str]](), Spool[dict[str, str]](), None
    if approved:
        # Said before the question too: the answer may depend on it.
        fleet.show_failures()
        resources = counted(everywhere.counts["resources_to_change"], "resource")
        terminal.confirm(
            f"Write to {resources}, in {counted(len({p.account for p in approved}), 'account')}?",
            how.yes,
        )
        folder, stop = new_folder(how.journal, command.name), Event()
        flags = f"--journal {shlex.quote(str(folder))} {_flags(fleet.home.common, approved)}"
        terminal.note(f"To take this run back: tagheir undo {flags}")

        def write(workspace: Workspace, place: Place) -> Run:
            job = command.job(workspace)
            journal = JournalWriter(
                str(Path(folder, place.file_name)), command.name, place.account, place.region
            )
            job.writer.before_call = journal.before_call
            run = Run(shelf.get(approved[place]), job)
            run.write(stop.is_set)
            return run

        with on_signals(lambda *_: stop.set(), signal.SIGINT, signal.SIGTERM):
            for place, run in fleet.each("Writing", write, approved):
                written.extend({**place.as_json, "id": name} for name in sorted(run.written))
                failed.extend({**place.as_json, **each} for each in run.as_json()["failed"])
                if run.failed:
                    fleet.failures.append(PlaceFailure(place, " ".join(failure_lines(run.failed))))

    if as_json:
        result = {"written": written, "failed": failed, "journal": folder and str(folder)}
        terminal.show_json(everywhere.as_json() | result | fleet.as_json(everywhere.is_partial))
    elif approved:
        terminal.show(text((f"Wrote to {counted(len(written), 'resource')}.", "bold")))
    fleet.show_failures()
    return 1 if fleet.failures or everywhere.is_partial else 0


def _flags(common: Common, places: Collection[Place]) -> str:
    """They name the places themselves, since an account may have changed its unit by then."""
    given = {
        "--accounts": ",".join(sorted({place.account for place in places})),
        "--regions": ",".join(sorted({place.region for place in places})),
        "--role": common.spread.role,
        "--profile": common.profile,
    }
    return shlex.join(word for flag, value in given.items() if value for word in (flag, value))
