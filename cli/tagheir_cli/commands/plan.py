from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice

from tagheir.planner import Plan
from tagheir.policy import Mode
from tagheir.policy.files import PolicyFile
from tagheir_cli import cautions
from tagheir_cli.comparison import changed_settings, difference
from tagheir_cli.fleet.fleet import Fleet
from tagheir_cli.fleet.places import Place
from tagheir_cli.fleet.plans import AllPlans, Shown
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.policy_file import load
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views import terminal
from tagheir_cli.views.markdown import as_markdown
from tagheir_cli.views.without_row import Unlisted, combined, without_row, without_row_lines
from tagheir_cli.workspace import Workspace

# More than this would be cut from a comment anyway.
_LINES_IN_MARKDOWN = 10_000


@dataclass(frozen=True)
class _Planned:
    plans: Sequence[Plan]
    waiting: set[str]
    warnings: list[str]
    is_partial: bool


def run(
    common: Common,
    choice: PolicyChoice,
    only: Narrowing,
    check: bool,
    show_all: bool,
    against: str | None,
) -> int:
    old_file = load(against) if against else None
    heading = "What this edit of tagheir's policy changes" if against else "tagheir plan"

    def planned_in(workspace: Workspace) -> _Planned:
        return _plan(workspace, only, old_file)

    if common.spread:
        is_partial, has_changes = _for_many(
            Fleet(common, choice, only), planned_in, show_all, heading
        )
    else:
        planned = planned_in(Workspace(common, choice))
        _show(common.output, planned, show_all, heading)
        is_partial, has_changes = planned.is_partial, any(plan.writes for plan in planned.plans)
    if is_partial:
        return 1
    return 3 if check and has_changes else 0


def _plan(workspace: Workspace, only: Narrowing, old_file: PolicyFile | None) -> _Planned:
    if old_file:
        old_policy = workspace.with_tables(old_file.policy)
        pairs = workspace.plans_under((old_policy, workspace.policy), only)
        unreadable = plan_view.unreadable([plan for pair in pairs for plan in pair])
        shown = [difference(*pair) for pair in pairs]
        plans = [new for (_, new), change in zip(pairs, shown, strict=True) if change.writes]
        settings = list(changed_settings(old_policy, workspace.policy))
    else:
        shown = plans = workspace.plans(only)
        unreadable, settings = plan_view.unreadable(plans), []

    if (mode := workspace.policy.mode) is not Mode.APPLY:
        terminal.note(f"The policy's mode is {mode}; this is what `mode: apply` would do.")
    warnings = [*unreadable, *settings, *cautions.about_plans(workspace, plans)]
    return _Planned(shown, cautions.left_for_backfill(workspace, plans), warnings, bool(unreadable))


def _show(output: str, planned: _Planned, show_all: bool, heading: str) -> None:
    plans, waiting, unlisted = planned.plans, planned.waiting, without_row(planned.plans)
    if output == "json":
        more = {"without_row": list(map(asdict, unlisted)), "warnings": planned.warnings}
        terminal.show_json(plan_view.as_json(plans, waiting) | more)
    else:
        lines = [
            *plan_view.as_text(plans, show_all, waiting),
            *without_row_lines(unlisted, show_all),
        ]
        if output == "markdown":
            summary = plan_view.summary(plans)
            details = [line for line in lines if line != summary]
            terminal.write_document(as_markdown(heading, summary, details, planned.warnings))
        else:
            terminal.show(*lines)
    # Last, so that they have not scrolled away.
    terminal.warn(*planned.warnings)


def _for_many(
    fleet: Fleet, planned_in: Callable[[Workspace], _Planned], show_all: bool, heading: str
) -> tuple[bool, bool]:
    """Returns whether the result is partial, and whether it has changes."""

    def work(workspace: Workspace, place: Place) -> tuple[Shown, list[Unlisted]]:
        its = planned_in(workspace)
        return Shown.of(
            its.plans, show_all, its.warnings, its.is_partial, its.waiting
        ), without_row(its.plans)

    everywhere, unlisted = AllPlans(), list[Unlisted]()
    for place, (shown, its_unlisted) in fleet.each("Planning", work):
        everywhere.add(place, shown)
        unlisted = combined([*unlisted, *its_unlisted])
    fleet.check_matched(everywhere.counts["resources"])

    output, lines = fleet.home.common.output, without_row_lines(unlisted, show_all)
    if output == "json":
        more = {"without_row": list(map(asdict, unlisted))}
        terminal.show_json(everywhere.as_json() | more | fleet.as_json(everywhere.is_partial))
    elif output == "markdown":
        warnings = [*fleet.caveats, *islice(everywhere.warnings, _LINES_IN_MARKDOWN)]
        details = [*islice(everywhere.lines, _LINES_IN_MARKDOWN), *lines]
        terminal.write_document(as_markdown(heading, everywhere.summary, details, warnings))
    else:
        terminal.show_each(chain(lines, everywhere.as_text()))
    for warning in everywhere.warnings:
        terminal.warn(warning)
    fleet.show_failures()
    is_partial = everywhere.is_partial or bool(fleet.failures)
    return is_partial, bool(everywhere.counts["resources_to_change"])
