"""Keeps to one whole sweep at a time. Requests that come meanwhile become one more.

The lease is one document in the state table. Without the table, every request is granted. A whole
sweep reads it at each invocation, so it also carries word of owners' changes to that sweep.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from tagheir.aws.state_table import Document, Unavailable
from tagheir.events.work import Cause
from tagheir.function.invocation import Invocation
from tagheir.function.sweep_state import Sweep

# Renewed at each invocation. It outlasts an invocation and the usual wait for the next.
LEASE_SECONDS = 300
_ID = "sweep"


class Answer(Enum):
    GO = auto()
    # Another sweep is running, and will start one more. Look again later, in case it crashes.
    WATCH = auto()
    # Another sweep, or another request that is waiting, covers this one.
    DROP = auto()


@dataclass
class SweepLease:
    """One sweep's hold on the lease, during one invocation."""

    invocation: Invocation
    sweep: Sweep
    # Set by `take`: no whole sweep has ended under this policy yet.
    is_first_under_policy: bool = False
    # Set by `take`: goes up whenever an owner changes while a whole sweep is running.
    owner_changes: int = 0
    # Set by `take`: how much of a change to many owners was rewritten before the brake engaged.
    rewritten_before_brake: int = 0

    def take(self, cause: Cause, from_the_start: bool) -> Answer:
        answer = Answer.GO

        def change(lease: Document) -> Document | None:
            nonlocal answer
            answer = self._answer(lease, cause)
            if answer is Answer.GO:
                return lease | self._held(from_the_start)
            return (
                lease | {"again": True}
                if answer is Answer.WATCH and not lease.get("again")
                else None
            )

        try:
            before = self.invocation.container.state.update(_ID, change)
        except Unavailable:
            return Answer.GO
        self.is_first_under_policy = before.get("swept_policy") != self.invocation.policy_digest
        self.owner_changes = before.get("owner_changes", 0)
        self.rewritten_before_brake = self._rewritten_before_brake(before)
        return answer

    def note_owner_change(self) -> None:
        def change(lease: Document) -> Document | None:
            is_held = lease.get("until", 0) > self.invocation.container.aws.clock.now()
            return lease | {"owner_changes": lease.get("owner_changes", 0) + 1} if is_held else None

        self._note(change)

    def note_brake(self, rewritten: int) -> None:
        """The next whole sweep sees only the rest of the change, which may be within the limit."""

        def change(lease: Document) -> Document | None:
            braked = {"policy": self.invocation.policy_digest, "rewritten": rewritten}
            is_news = rewritten > self._rewritten_before_brake(lease)
            return lease | {"braked": braked} if is_news else None

        self._note(change)

    def release(self) -> bool:
        """Returns whether another sweep was asked for meanwhile."""

        def change(lease: Document) -> Document | None:
            free: Document = {
                "until": 0,
                "owner_changes": 0,
                "swept_policy": self.invocation.policy_digest,
            }
            # A brake that engaged while this sweep ran may be about pages that it had passed.
            is_resolved = not self.sweep.rewrites.wanted and not lease.get("owner_changes")
            free |= {"braked": {}} if is_resolved else {}
            return lease | free if lease.get("holder") == self.sweep.id else None

        try:
            before = self.invocation.container.state.update(_ID, change)
        except Unavailable:
            return False
        return before.get("holder") == self.sweep.id and bool(before.get("again"))

    def _note(self, change: Callable[[Document], Document | None]) -> None:
        with suppress(Unavailable):
            self.invocation.container.state.update(_ID, change)

    def _rewritten_before_brake(self, lease: Document) -> int:
        braked = lease.get("braked", {})
        return braked["rewritten"] if braked.get("policy") == self.invocation.policy_digest else 0

    def _answer(self, lease: Document, cause: Cause) -> Answer:
        if cause is Cause.WATCHING and not lease.get("again"):
            return Answer.DROP
        if lease.get("until", 0) <= self.invocation.container.aws.clock.now():
            return Answer.GO
        if lease.get("holder") == self.sweep.id:
            # SQS can deliver a message twice, and the second copy must not fork the sweep.
            return Answer.GO if self.sweep.hops > lease.get("hops", 0) else Answer.DROP
        if cause is Cause.POLICY:
            # A new version always watches: `mode: off` may have dropped the earlier messages.
            is_covered = lease.get("policy_version") == self.invocation.policy_version
            return Answer.DROP if is_covered else Answer.WATCH
        return Answer.DROP if lease.get("again") and cause is not Cause.WATCHING else Answer.WATCH

    def _held(self, from_the_start: bool) -> Document:
        until = int(self.invocation.container.aws.clock.now()) + LEASE_SECONDS
        held: Document = {"holder": self.sweep.id, "hops": self.sweep.hops, "until": until}
        if from_the_start:
            # A sweep that starts now covers every request made so far.
            held |= {"again": False, "policy_version": self.invocation.policy_version}
        return held
