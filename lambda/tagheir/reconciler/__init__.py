"""Read, plan, write: the path that events, sweeps and `tagheir apply` share."""

from tagheir.reconciler.backlog import Backlog
from tagheir.reconciler.draining import STALLED, Task
from tagheir.reconciler.reconciler import Reconciler
from tagheir.reconciler.round import Round

__all__ = ["STALLED", "Backlog", "Reconciler", "Round", "Task"]
