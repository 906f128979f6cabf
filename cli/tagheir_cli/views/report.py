"""Coverage and its fixes, in each format."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from rich.console import RenderableType

from tagheir.policy.keys import Lack
from tagheir_cli.basics.spool import Spool
from tagheir_cli.basics.terminal import counted, quoted, table, text
from tagheir_cli.report.coverage import Coverage, Share, by_reach
from tagheir_cli.report.rows import Row
from tagheir_cli.views.documents import csv_lines, render_page
from tagheir_cli.views.fixes import as_tickets, by_resources, fix_lines, where
from tagheir_cli.views.policy import as_yaml
from tagheir_cli.views.without_row import without_row_lines

_OWNERS_SHOWN = 20
_LACKING_IN_TEXT = 10
_FIXES_IN_TEXT = 10
_FIXES_ON_THE_PAGE = 50


def _sections(coverage: Coverage) -> dict[str, list[Share]]:
    owners = coverage.by_owner
    more = (
        f" (the largest {_OWNERS_SHOWN}{'' if coverage.is_of_many else f' of {len(owners):,}'})"
        if len(owners) > _OWNERS_SHOWN
        else ""
    )
    return {
        **({f"By {coverage.by}'s value": coverage.by_value} if coverage.by else {}),
        **(
            {"By account": coverage.by_account, "By unit": coverage.by_ou}
            if coverage.is_of_many
            else {}
        ),
        "By kind": coverage.by_kind,
        "By key": coverage.by_key,
        f"By owner{more}": owners[:_OWNERS_SHOWN],
    }


def as_text(coverage: Coverage, show_all: bool) -> Iterator[RenderableType]:
    total = coverage.total
    if not coverage.keys or not total.resources:
        yield text("Nothing to measure: there are no resources, or no keys are on offer.")
        return
    yield text(
        (f"{total.percent_now}% now, {total.percent_after}% after the plan", "bold"),
        f": the share of {counted(total.resources, 'resource')} with {', '.join(coverage.keys)}",
    )
    yield text((f"In {coverage.where}.", "dim"))
    if fixes := coverage.largest_fixes[: None if show_all else _FIXES_IN_TEXT]:
        yield from (text(), *fix_lines(by_resources(fixes), len(coverage.fixes)))
    sections = _sections(coverage)
    for title in sections if show_all else list(sections)[:1]:
        rows = [
            (s.name, f"{s.resources:,}", f"{s.percent_now}%", f"{s.percent_after}%")
            for s in sections[title]
        ]
        yield table((title, "resources", "now", "after"), rows)
    if show_all:
        yield from _details(coverage)
    else:
        near = (
            f", and {counted(count, 'near-duplicate')}"
            if (count := len(_duplicates(coverage)))
            else ""
        )
        yield text((f"--all shows the other breakdowns{near}.", "dim"))


def _details(coverage: Coverage) -> Iterator[RenderableType]:
    if coverage.worst:
        rows_lacking = [
            (
                s.name,
                f"{s.resources - s.covered_now:,}",
                f"{s.resources - s.covered_after:,}",
                f"{s.gib_uncovered_now:,}",
                f"{s.gib_uncovered_after:,}",
            )
            for s in coverage.worst
        ]
        yield table(("Worst offenders", "lacking now", "after", "GiB now", "after"), rows_lacking)
    if causes := _causes(coverage):
        yield table(("Uncovered because", "now", "after"), causes)
    if lacking := coverage.lacking:
        yield text((f"Still lacking after the plan: {counted(len(lacking), 'resource')}", "bold"))
    for row in coverage.largest_lacking[:_LACKING_IN_TEXT]:
        reasons = "; ".join(f"{key}: {reason}" for key, reason in row.reasons.items())
        yield text(
            f"  {row.account} {row.region}" if coverage.is_of_many else "",
            f"  {row.id} {row.name}".rstrip(),
            (f"  {reasons}", "dim"),
        )
    if len(lacking) > _LACKING_IN_TEXT:
        yield text(("  and more; --output csv has all", "dim"))
    yield from without_row_lines(coverage.without_row)
    if duplicates := _duplicates(coverage):
        yield text(("Near-duplicates, with their numbers of resources:", "bold"))
        yield from (text(f"  {line}") for line in duplicates)
    else:
        yield text(("No near-duplicate keys or values are left to declare.", "dim"))
    if block := _keys_block(coverage):
        yield text(("To unify them, check this and paste it into a version 2 policy:", "bold"))
        yield from map(text, block.splitlines())


def _causes(coverage: Coverage) -> list[tuple[str, str, str]]:
    return [
        (f"{key}: {lack.replace('_', ' ')}", f"{counts['now']:,}", f"{counts['after']:,}")
        for key, lacks in coverage.causes.items()
        for lack, counts in lacks.items()
        if any(counts.values())
    ]


def _duplicates(coverage: Coverage) -> list[str]:
    groups = [("keys", group) for group in coverage.spellings.keys]
    for key, some in coverage.spellings.values.items():
        groups += [(f"values of {key}", group) for group in some]
    return [
        f"{subject}: {', '.join(f'{quoted(name)} ({count:,})' for name, count in group.items())}"
        for subject, group in groups
    ]


def _keys_block(coverage: Coverage) -> str:
    declarations = coverage.spellings.declarations
    return as_yaml({"keys": declarations}) if declarations else ""


def as_json(coverage: Coverage) -> dict[str, Any]:
    def share(of: Share) -> dict[str, Any]:
        return asdict(of) | {"percent_now": of.percent_now, "percent_after": of.percent_after}

    lacking, fields = (
        Spool[dict[str, Any]](),
        ("id", "name", "kind", "reasons", "account", "region"),
    )
    lacking.extend({name: getattr(row, name) for name in fields} for row in coverage.lacking)
    lists = ("by_kind", "by_key", "by_owner", "worst", "by_value", "by_account", "by_ou")
    fixes = Spool[dict[str, Any]]()
    fixes.extend(fix.as_json() for fix in coverage.fixes)
    return {
        "keys": coverage.keys,
        "fixes": fixes,
        "total": share(coverage.total),
        **{name: [share(item) for item in getattr(coverage, name)] for name in lists},
        "account": coverage.account,
        "region": coverage.region,
        "by": coverage.by,
        "causes": coverage.causes,
        "lacking": lacking,
        "without_row": list(map(asdict, coverage.without_row)),
        "near_duplicates": {"keys": coverage.spellings.keys, "values": coverage.spellings.values},
        "keys_block": _keys_block(coverage),
    }


def as_csv(coverage: Coverage) -> Iterator[str]:
    tag_columns = [f"tag:{key}" for key in coverage.keys]
    headings = ["id", "kind", "owner", "gib", "missing_now", "missing_after", *tag_columns]
    headings += ["account", "region", "name", "placeholder_after", "outside_values_after"]

    def cells_of(row: Row) -> list[object]:
        missing = [", ".join(keys) for keys in (row.missing_now, row.missing_after)]
        values = [row.values.get(key, "") for key in coverage.keys]
        cells = [row.id, row.kind, row.owner, row.gib, *missing, *values]
        cells += [row.account, row.region, row.name]
        for lack in (Lack.PLACEHOLDER, Lack.OUTSIDE_VALUES):
            cells.append(", ".join(key for key, why in row.missing_after.items() if why is lack))
        cells += [row.group or ""] if coverage.by else []
        return [*cells, *("; ".join(fix[part] for fix in row.fixes) for part in (0, 1))]

    by = [f"by:{coverage.by}"] if coverage.by else []
    return csv_lines([*headings, *by, "cause", "fix"], map(cells_of, coverage.rows))


def as_markdown(coverage: Coverage, warnings: Sequence[str]) -> str:
    return as_tickets(by_resources(sorted(coverage.fixes, key=by_reach)), coverage.by, warnings)


def as_html(coverage: Coverage, warnings: Sequence[str]) -> str:
    return render_page(
        "views/report.html",
        coverage=coverage,
        total=coverage.total,
        fixes=by_resources(coverage.largest_fixes[:_FIXES_ON_THE_PAGE]),
        all_fixes=len(coverage.fixes),
        where=where,
        sections=_sections(coverage),
        causes=_causes(coverage),
        lacking=coverage.largest_lacking,
        duplicates=_duplicates(coverage),
        keys_block=_keys_block(coverage).splitlines(),
        warnings=warnings,
    )
