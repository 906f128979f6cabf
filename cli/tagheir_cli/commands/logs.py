import contextlib
import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click
from rich.text import Text

from tagheir import kinds
from tagheir_cli import terminal
from tagheir_cli.deployment import LogLine, read_log
from tagheir_cli.options import Common
from tagheir_cli.plan_view import decision_line
from tagheir_cli.terminal import text
from tagheir_cli.workspace import Workspace

_POLL_SECONDS = 3
# CloudWatch can take in a line after later ones, so each poll looks back this far.
_OVERLAP_SECONDS = 60
_PLATFORM_LINES = ("START ", "END ", "INIT_START ", "REPORT ")
_LEVEL_STYLES = {"ERROR": "bold red", "WARNING": "yellow"}
_SHOWN_APART = {"level", "location", "message", "timestamp", "service", "type", "request_id"}
_SHOWN_APART |= {"resource_id", "resource_ids", "kind", "changes", "notes", "xray_trace_id"}


def run(common: Common, about: str | None, follow: bool, since: str) -> None:
    about = kinds.id_from_arn(about) if about else None
    # It goes into a filter pattern, where quotes and braces mean something.
    if about and not re.fullmatch(r"[\w/-]{1,200}", about, re.ASCII):
        raise click.UsageError(f"{about!r} is not the id of a resource or of an event.")
    if not (age := re.fullmatch(r"([0-9]{1,5})([smhd])", since)):
        raise click.UsageError("--since takes a number and a unit, such as 10m, 6h or 7d.")
    workspace = Workspace(common)
    aws, group = workspace.aws, workspace.require_deployment().log_group
    start = aws.clock.now() - int(age[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[age[2]]

    def lines(after: float) -> Iterator[LogLine]:
        found = read_log(aws, group, after, f'"{about}"' if about else "")
        return (line for line in found if not _is_routine(line.fields))

    if not follow:
        found = list(lines(start))
        if common.output == "json":
            terminal.show_json({"lines": [_as_json(line) for line in found]})
        else:
            terminal.show(*(row for line in found for row in render(line, about)))
        if not found:
            terminal.note(
                f"Nothing in the last {since}. Try a longer --since, or `tagheir doctor`."
            )
        return
    seen: dict[str, float] = {}
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            polled_at = aws.clock.now()
            for line in lines(start):
                if line.id not in seen and common.output == "json":
                    terminal.show_json(_as_json(line), indent=None)
                elif line.id not in seen:
                    terminal.show(*render(line, about))
                seen[line.id] = line.time
            start = max(start, polled_at - _OVERLAP_SECONDS)
            seen = {name: time for name, time in seen.items() if time >= start - 1}
            aws.clock.sleep(_POLL_SECONDS)


def _is_routine(fields: dict[str, Any]) -> bool:
    message = str(fields.get("message", ""))
    # A REPORT line has a status only when the invocation timed out or crashed.
    return (
        "level" not in fields and message.startswith(_PLATFORM_LINES) and "Status:" not in message
    )


def _as_json(line: LogLine) -> dict[str, Any]:
    return {"time": datetime.fromtimestamp(line.time, UTC).isoformat(), "line": line.fields}


def render(line: LogLine, about: str | None) -> Iterator[Text]:
    fields = line.fields
    ids = fields.get("resource_ids") or [fields.get("resource_id") or ""]
    subject = about if about in ids else ", ".join(ids[:3]) + (" ..." if len(ids) > 3 else "")
    rest = " ".join(
        f"{name}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
        if name not in _SHOWN_APART and value not in (None, "", {}, [])
    )
    yield text(
        (f"{datetime.fromtimestamp(line.time, UTC):%Y-%m-%d %H:%M:%S}Z ", "dim"),
        (fields.get("message", ""), _LEVEL_STYLES.get(fields.get("level", ""), "")),
        (f" {subject}" if subject else "", "bold"),
        (f"  {rest}" if rest else "", "dim"),
    )
    for decision in (*fields.get("changes", ()), *fields.get("notes", ())):
        yield Text("    ") + decision_line(decision)
