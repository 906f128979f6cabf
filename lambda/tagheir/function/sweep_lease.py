"""Keeps to one whole sweep at a time. Requests that come meanwhile become one more.

The lease is one document in the state table. Without the table, every request is granted.
"""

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
        return answer

    def release(self) -> bool:
        """Returns whether another sweep was asked for meanwhile."""

        def change(lease: Document) -> Document | None:
            free = {"until": 0, "swept_policy": self.invocation.policy_digest}
            return lease | free if lease.get("holder") == self.sweep.id else None

        try:
            before = self.invocation.container.state.update(_ID, change)
        except Unavailable:
            return False
        return before.get("holder") == self.sweep.id and bool(before.get("again"))

    def _answer(self, lease: Document, cause: Cause) -> Answer:
        if cause is Cause.WATCHING and not lease.get("again"):
            return Answer.DROP
        if lease.get("until", 0) <= self.invocation.container.aws.clock.now():
            return Answer.GO
        if lease.get("holder") == self.sweep.id:
            # SQS can deliver a message twice, and the second copy must not fork the sweep.
            return Answer.GO if self.sweep.hops > lease.get("hops", 0) else Answer.DROP
        if cause is Cause.POLICY and lease.get("policy_version") == self.invocation.policy_version:
            return Answer.DROP
        return Answer.DROP if lease.get("again") and cause is not Cause.WATCHING else Answer.WATCH

    def _held(self, from_the_start: bool) -> Document:
        until = int(self.invocation.container.aws.clock.now()) + LEASE_SECONDS
        held: Document = {"holder": self.sweep.id, "hops": self.sweep.hops, "until": until}
        if from_the_start:
            # A sweep that starts now covers every request made so far.
            held |= {"again": False, "policy_version": self.invocation.policy_version}
        return held
