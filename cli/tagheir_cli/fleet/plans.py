"""The plans of many accounts and Regions, with their totals by account and by unit."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from tagheir.planner import Plan
from tagheir_cli.fleet.places import Place
from tagheir_cli.fleet.spool import Spool
from tagheir_cli.views import plan as plan_view
from tagheir_cli.views.terminal import table, text


@dataclass(frozen=True)
class Shown:
    """One place's plans, as they will be shown. The plans themselves need not be kept."""

    counts: dict[str, int]
    entries: list[dict[str, Any]]
    lines: list[Text]
    warnings: Sequence[str]
    # Something could not be read, so the plans are partial.
    is_partial: bool

    @classmethod
    def of(
        cls,
        plans: Sequence[Plan],
        show_all: bool,
        warnings: Sequence[str],
        is_partial: bool,
        waiting: Collection[str] = (),
    ) -> "Shown":
        document = plan_view.as_json(plans, waiting)
        entries = [entry() for entry in document["resources"]]
        lines = list(plan_view.as_text(plans, show_all, waiting)) if entries else []
        return cls(document["summary"], entries, lines, warnings, is_partial)


class AllPlans:
    def __init__(self) -> None:
        self.counts = Counter(plan_view.as_json([])["summary"])
        self.lines, self.warnings, self.is_partial = Spool[Text](), Spool[str](), False
        self._entries = Spool[dict[str, Any]]()
        self._by_account: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._by_unit: dict[str, Counter[str]] = defaultdict(Counter)
        self._places: list[dict[str, Any]] = []

    def add(self, place: Place, shown: Shown) -> None:
        for counts in (
            self.counts,
            self._by_account[place.account, place.name],
            self._by_unit[place.unit],
        ):
            counts.update(shown.counts)
        self._places.append({**place.as_json, **shown.counts})
        self._entries.extend({**place.as_json, **entry} for entry in shown.entries)
        self.warnings.extend(f"{place}: {warning}" for warning in shown.warnings)
        self.is_partial |= shown.is_partial
        if shown.lines:
            self.lines.extend([text((f"== {place}", "bold cyan")), *shown.lines, Text()])

    @property
    def summary(self) -> Text:
        return text(
            (f"In {len(self._places):,} account and Region pairs: ", "bold")
        ) + plan_view.summary_of(self.counts)

    def as_text(self) -> Iterator[RenderableType]:
        yield from self.lines
        by_account = {" ".join(names).strip(): counts for names, counts in self._by_account.items()}
        for title, groups in (("By account", by_account), ("By unit", self._by_unit)):
            columns = ("resources", "resources_to_change", "conflicts")
            rows = [(name, *(f"{counts[c]:,}" for c in columns)) for name, counts in groups.items()]
            yield table((title, "resources", "to change", "conflicts"), rows)
        yield self.summary

    def as_json(self) -> dict[str, Any]:
        return {
            "summary": dict(self.counts),
            "places": self._places,
            "by_account": [
                {"account": account, "name": name, **counts}
                for (account, name), counts in self._by_account.items()
            ],
            "by_ou": [{"ou": unit, **counts} for unit, counts in self._by_unit.items()],
            "resources": self._entries,
            "warnings": self.warnings,
        }
