"""What the user was shown, and so agreed to."""

from collections.abc import Sequence

from tagheir.planner import Plan
from tagheir.reconciler import Backlog


class Approved:
    """All that has to be kept of the plans that were shown."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        writing = [plan for plan in plans if plan.writes]
        self.effects = {plan.resource.ref: _effects(plan) for plan in writing}
        self._lasting_names = {plan.resource.lasting_name for plan in writing}
        self.backlog = Backlog()
        for plan in writing:
            self.backlog.add(plan)

    def covers(self, plan: Plan) -> bool:
        """Whether a fresh plan is for the same resource, and does nothing that was not shown."""
        is_same = plan.resource.lasting_name in self._lasting_names
        return is_same and _effects(plan) <= self.effects[plan.resource.ref]

    def is_fulfilled_by(self, plan: Plan) -> bool:
        after = plan.tags_after
        return all(after.get(key) == new for key, _, new in self.effects[plan.resource.ref])


def _effects(plan: Plan) -> set[tuple[str, str | None, str | None]]:
    return {(change.key, change.old, change.new) for change in plan.changes}
