"""What `apply` and `undo` share: show, ask, read again, and write only what was shown."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import chunks
from tagheir.aws.writer import Result
from tagheir.model import Ref
from tagheir.planner import Plan
from tagheir.reconciler import Reconciler
from tagheir_cli.errors import Failure, describe
from tagheir_cli.options import Common
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views import terminal
from tagheir_cli.views.terminal import counted, text

Planning = Callable[[Reconciler, Sequence[Ref]], list[Plan]]

_MOVED_ON = "changed since the plan was shown. Run the command again."
_IDS_PER_READ = 1000


def confirm_and_write(
    common: Common,
    plans: Sequence[Plan],
    new_reconciler: Callable[[], Reconciler],
    planning: Planning,
    *,
    yes: bool,
    show_all: bool,
    warnings: Sequence[str] = (),
) -> bool:
    """Returns whether everything was written."""
    as_json = common.output == "json"
    if not (as_json and yes):
        try:
            terminal.show(*plan_view.as_text(plans, show_all), stderr=as_json)
        except (BrokenPipeError, SystemExit) as error:
            # rich exits when its reader has gone, as `head` does.
            raise Failure(
                "the output was cut off, so nothing was written. Drop the pipe."
            ) from error
    terminal.warn(*warnings)
    run = _Run([plan for plan in plans if plan.writes], planning)
    if run.approved:
        terminal.confirm(f"Write to {counted(len(run.approved), 'resource')}?", yes)
        # A new reconciler, so that owners are read again too.
        run.write(new_reconciler())
    if as_json:
        terminal.show_json({**plan_view.as_json(plans), **run.as_json(), "warnings": warnings})
    elif run.approved:
        terminal.show(text((f"Wrote to {counted(len(run.written), 'resource')}.", "bold")))
    by_cause = defaultdict(list)
    for resource_id, cause in run.failed.items():
        by_cause[cause].append(resource_id)
    for cause, ids in by_cause.items():
        examples = ", ".join(ids[:5]) + (" ..." if len(ids) > 5 else "")
        failure = f"{counted(len(ids), 'resource')} not fully written ({examples}): {cause}"
        terminal.show(text(("Error: ", "bold red"), failure), stderr=True)
    return not run.failed


class _Run:
    def __init__(self, plans: Sequence[Plan], planning: Planning) -> None:
        # In order of their tags, so that those which can share a call are read together.
        ordered = sorted(plans, key=lambda plan: sorted({**plan.delete, **plan.put}.items()))
        self.approved = {plan.resource.ref: _effects(plan) for plan in ordered}
        self.written: list[str] = []
        self.failed: dict[str, str] = {}
        self._planning = planning

    def write(self, reconciler: Reconciler) -> None:
        def replan(refs: Sequence[Ref]) -> list[Plan]:
            fresh = self._planning(reconciler, refs)
            unseen = {p.resource.id for p in fresh if _effects(p) - self.approved[p.resource.ref]}
            self.failed.update(dict.fromkeys(sorted(unseen), _MOVED_ON))
            for plan in fresh:
                if plan.waits and not plan.writes:
                    self.failed[plan.resource.id] = plan.waits[0].reason
            return [plan for plan in fresh if plan.resource.id not in unseen]

        with terminal.progress("Writing tags") as advance:
            for refs in chunks(list(self.approved), _IDS_PER_READ):
                try:
                    plans = replan(refs)
                except AwsError as error:
                    self.failed.update((ref.id, describe(error)) for ref in refs)
                    continue
                for outcome in reconciler.write_fresh(plans, replan):
                    advance(1)
                    if outcome.result is Result.WRITTEN:
                        self.written.append(outcome.plan.resource.id)
                    elif outcome.error:
                        self.failed[outcome.plan.resource.id] = describe(outcome.error)

    def as_json(self) -> dict[str, Any]:
        failed = [{"id": name, "cause": cause} for name, cause in sorted(self.failed.items())]
        return {"written": sorted(self.written), "failed": failed}


def _effects(plan: Plan) -> set[tuple[str, str | None, str | None]]:
    return {(change.key, change.old, change.new) for change in plan.changes}
