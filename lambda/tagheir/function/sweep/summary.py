"""What a sweep says when it ends."""

from tagheir.function.sweep.state import Sweep
from tagheir.function.telemetry import Metric, Telemetry
from tagheir.planner.inheritance import REMOVE_COPIES
from tagheir.policy import Policy
from tagheir.policy.keys import Lack

_REPORTED = (
    *("seen", "left_for_backfill"),
    *("planned", "tagged", "would_tag", "no_longer_needed", "unwritten"),
)


def summarise(telemetry: Telemetry, policy: Policy, sweep: Sweep) -> None:
    tally = sweep.tally

    def by_key(lack: Lack) -> dict[str, int]:
        return {key: tally.lacking[lack, key] for key in policy.required}

    message = "Owner change followed" if sweep.scope else "Sweep finished"
    if left := tally.left_for_backfill:
        message += (
            f"; {left} resources from before the deployment were left alone. "
            "Set `backfill: true` to tag them too"
        )
    if tally.strays:
        message += (
            f"; {tally.strays} resources have copies of tags that make other tools act. "
            f"Remove them with `{REMOVE_COPIES}`"
        )
    if undone := tally.unwritten + tally.unread_pages:
        telemetry.count(Metric.LEFT_UNDONE, undone)
        message += "; some work was left for the next sweep, as the lines before this say"
    coverage = None
    if policy.required and tally.seen:
        coverage = round(100 * tally.covered / tally.seen, 2)
    complete = not tally.unread_pages
    telemetry.log(
        "info",
        "follow" if sweep.scope else "sweep",
        message,
        event_id=sweep.event_id,
        scope=sweep.scope and {"owner": sweep.scope.owner, "names": sweep.scope.names},
        complete=complete,
        rewritten=sweep.rewrites.made,
        withheld_copies=tally.strays,
        coverage_percent=coverage,
        missing_required=by_key(Lack.MISSING),
        placeholders=by_key(Lack.PLACEHOLDER),
        outside_values=by_key(Lack.OUTSIDE_VALUES),
        **{name: getattr(tally, name) for name in _REPORTED},
    )
    if complete and not sweep.scope:
        telemetry.count(Metric.SWEEPS)
        if coverage is not None:
            telemetry.measure(Metric.COVERAGE, "Percent", coverage)
