"""Walks the account, or all that inherits from an owner, a page at a time.

The first pass adds what is missing and counts the resources whose values it would change or
remove. Only if there are some, and not too many, does a second pass do that. All that a sweep
knows travels in its message, so it can stop after any page.
"""

from collections import Counter
from dataclasses import replace

from tagheir import conventions, kinds
from tagheir.aws import inventory
from tagheir.aws.errors import AwsError
from tagheir.aws.owners import asg
from tagheir.aws.writer import Result
from tagheir.events.messages import sweep_message
from tagheir.events.work import Scope, Sweep
from tagheir.invocation import Invocation, retry_delay
from tagheir.marker import MARKER_KEY
from tagheir.model import Absence, Lineage, Tags
from tagheir.planner.plan import missing_keys
from tagheir.policy import Mode
from tagheir.sweep_summary import brake, summarise

# A sweep gives up its slot this often, so that fresh events are not kept waiting.
SLICE_SECONDS = 30
# Lambda's own loop detection is off for this function, so every chain needs a bound.
MAX_HOPS = 2000
MAX_FAILED_READS = 10
MAX_REPEATS = 2
_DAY = 24 * 3600
# What a page has done stays done when the page is repeated; what it saw is counted again.
_LASTING = ("tagged", "rewritten")


class Sweeper:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._telemetry = invocation.telemetry
        self._reconciler = invocation.reconciler
        self._policy = invocation.reconciler.policy
        self._clock = invocation.reconciler.aws.clock
        self._yield_at: float | None = None
        self._deployed_at: float | None = None

    def advance(self, sweep: Sweep) -> None:
        """Finishes the sweep or hands the rest back. The first page is read however late it is."""
        if sweep.hops >= MAX_HOPS:
            self._telemetry.failure(f"Sweep abandoned after {MAX_HOPS} invocations")
            return
        if sweep.policy != self._invocation.policy_digest:
            # A count made under one policy says nothing about another.
            sweep = self._from_the_start(sweep)
        while self._has_time():
            before = sweep
            if (following := self._page(sweep)) is None:
                return
            sweep = following
            if sweep.stumbles > before.stumbles:
                break
        delay = retry_delay(sweep.stumbles) if sweep.stumbles else 0
        self._invocation.queue.send(sweep_message(replace(sweep, hops=sweep.hops + 1)), delay)

    def _has_time(self) -> bool:
        if self._yield_at is None:
            self._yield_at = self._clock.now() + SLICE_SECONDS
            return True
        return self._clock.now() < self._yield_at and not self._invocation.deadline.is_near()

    def _from_the_start(self, sweep: Sweep) -> Sweep:
        digest = self._invocation.policy_digest
        return Sweep(self._widened(sweep.scope), sweep.event_id, policy=digest, hops=sweep.hops)

    def _widened(self, scope: Scope | None) -> Scope | None:
        """A kOps cluster's tags are made of its groups' tags, so they change together."""
        if not scope or scope.owner != kinds.ASG or kinds.CLUSTER not in self._policy.inherit_from:
            return scope
        groups = asg.by_name(self._reconciler.lookup, scope.names)
        clusters = {groups[name].tags.get(conventions.KOPS_CLUSTER_TAG) for name in scope.names}
        names = sorted(filter(None, clusters))
        if not names:
            return scope
        return Scope(kinds.CLUSTER, tuple(names)) if len(names) == len(clusters) else None

    def _page(self, sweep: Sweep) -> Sweep | None:
        """Does one page. Returns what is left of the sweep, if anything."""
        wanted = self._policy.resources
        stages = inventory.stages(wanted, sweep.scope)
        if not stages:
            return self._end_pass(sweep)
        stage = sweep.stage if sweep.stage in stages else stages[0]
        try:
            lineages, token = inventory.read_page(
                self._reconciler.aws, stage, sweep.token, wanted, sweep.scope
            )
            tally, troubled = self._reconcile(sweep, lineages)
        except AwsError as error:
            if error.passes and sweep.stumbles < MAX_FAILED_READS:
                return replace(sweep, stumbles=sweep.stumbles + 1)
            restarts = sweep.tally.get("restarts", 0)
            if sweep.token and "token" in str(error).lower() and restarts < MAX_REPEATS:
                self._telemetry.log("warning", "retry", "Sweep starts again", error=str(error))
                return replace(self._from_the_start(sweep), tally={"restarts": restarts + 1})
            self._telemetry.failure(f"Sweep skips {stage}s", error=str(error))
            tally, troubled, token = Counter(unread_pages=1), False, None

        # A page that runs out of time is repeated for as long as that gets tags written.
        advancing = tally["untried"] and tally["tagged"]
        if advancing or ((troubled or tally["untried"]) and sweep.stumbles < MAX_REPEATS):
            done = Counter(sweep.tally) + Counter({name: tally[name] for name in _LASTING})
            return replace(sweep, tally=dict(done), stumbles=0 if advancing else sweep.stumbles + 1)
        sweep = replace(sweep, tally=dict(Counter(sweep.tally) + tally), stumbles=0)
        if token:
            return replace(sweep, stage=stage, token=token)
        later = stages[stages.index(stage) + 1 :]
        return replace(sweep, stage=later[0], token=None) if later else self._end_pass(sweep)

    def _reconcile(self, sweep: Sweep, lineages: list[Lineage]) -> tuple[Counter[str], bool]:
        """The page's tally, and whether trying it again soon might do more."""
        policy, tally = self._policy, Counter(seen=len(lineages))
        due = [lineage for lineage in lineages if self._is_due(lineage)]
        tally["left_for_backfill"] = len(lineages) - len(due)
        rewrite = sweep.rewriting or policy.mode is Mode.DRY_RUN
        plans = self._reconciler.plan_to_write(due, rewrite)
        tally["to_rewrite"] = sum(plan.wants_rewrite for plan in plans)
        so_far = sweep.tally.get("rewritten", 0) + sweep.tally.get("braked", 0)
        if sweep.rewriting and so_far + tally["to_rewrite"] > policy.max_rewrites:
            # Something has changed since the count.
            rewrite, tally["braked"] = False, tally["to_rewrite"]
            plans = self._reconciler.plan_to_write(due, rewrite)

        tags: dict[str, Tags] = {line.resource.id: line.resource.tags for line in lineages}
        troubled = any(
            gap.absence is Absence.UNREADABLE and gap.passes for p in plans for gap in p.waits
        )
        stop_at = self._clock.now() + SLICE_SECONDS
        for outcome in self._reconciler.write(
            plans,
            rewrite,
            lambda: self._clock.now() > stop_at or self._invocation.deadline.is_near(),
        ):
            self._telemetry.record(outcome, sweep.event_id, policy.required)
            troubled |= outcome.result is Result.LATER and bool(
                outcome.error and outcome.error.passes
            )
            tally["untried"] += outcome.result is Result.UNTRIED
            tally["unwritten"] += outcome.result in (Result.LATER, Result.FAILED, Result.UNTRIED)
            tally["would_tag"] += outcome.result is Result.DRY_RUN
            if outcome.result is Result.WRITTEN:
                tags[outcome.plan.resource.id] = outcome.plan.tags_after
                tally["tagged"] += 1
                tally["rewritten"] += rewrite and outcome.plan.wants_rewrite
        self._telemetry.flush_unchanged()
        for resource_tags in tags.values():
            missing = missing_keys(policy.required, resource_tags)
            tally.update([f"missing:{key}" for key in missing] or ["covered"])
        return tally, troubled

    def _is_due(self, lineage: Lineage) -> bool:
        """A first deploy must not touch the old estate until the policy asks for that."""
        resource = lineage.resource
        if self._policy.backfill or MARKER_KEY in resource.tags or resource.active_since is None:
            return True
        parent = lineage.parent.resource if isinstance(lineage.parent, Lineage) else resource
        self._deployed_at = self._deployed_at or self._invocation.queue.created_at()
        return max(resource.active_since, parent.active_since or 0) >= self._deployed_at - _DAY

    def _end_pass(self, sweep: Sweep) -> Sweep | None:
        policy, tally = self._policy, Counter(sweep.tally)
        if sweep.rewriting:
            if tally["braked"]:
                brake(self._telemetry, policy, tally["braked"] + tally["rewritten"])
        elif tally["to_rewrite"] > policy.max_rewrites:
            brake(self._telemetry, policy, tally["to_rewrite"])
        elif tally["to_rewrite"] and policy.mode is Mode.APPLY:
            lasting = {name: tally[name] for name in _LASTING}
            return replace(sweep, rewriting=True, stage=None, token=None, tally=lasting)
        summarise(self._telemetry, policy, sweep)
        return None
