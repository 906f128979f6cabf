"""What became of the writes that `apply` or `undo` was asked to make."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.text import Text

from tagheir_cli.accounts.account import Account
from tagheir_cli.accounts.fleet import Fleet
from tagheir_cli.accounts.places import Place
from tagheir_cli.basics.spool import Spool
from tagheir_cli.basics.terminal import counted, examples_of, text
from tagheir_cli.writing.run import Run


class AllRuns:
    def __init__(self, fleet: Fleet[Account]) -> None:
        self._fleet = fleet
        self._written, self._not_needed, self._failed = Spool[Any](), Spool[Any](), Spool[Any]()
        self.journal: Path | None = None

    def add(self, place: Place, run: Run) -> None:
        where = self._fleet.fields_of(place)
        for spool, ids in ((self._written, run.written), (self._not_needed, run.no_longer_needed)):
            spool.extend({**where, "id": name} if where else name for name in sorted(ids))
        self._failed.extend({**where, "id": n, "cause": c} for n, c in sorted(run.failed.items()))

    def summary(self) -> Text:
        line = f"Wrote to {counted(len(self._written), 'resource')}."
        if self._not_needed:
            line += f" {len(self._not_needed):,} no longer needed it, or had been deleted."
        return text((line, "bold"))

    def as_json(self) -> dict[str, Any]:
        return {
            "written": self._written,
            "no_longer_needed": self._not_needed,
            "failed": self._failed,
            "journal": self.journal and str(self.journal),
        }


def failure_lines(failed: Mapping[str, str]) -> list[str]:
    by_cause = defaultdict(list)
    for resource_id, cause in failed.items():
        by_cause[cause].append(resource_id)
    return [
        f"{counted(len(ids), 'resource')} not fully written ({examples_of(ids, 5)}): {cause}"
        for cause, ids in by_cause.items()
    ]
