"""Printing and asking. Tags are other people's text, so none of it is ever read as markup."""

import json
import sys
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

import click
from rich.console import Console, RenderableType
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

JSON_VERSION = 1

# Controls, invisible formatting (bidirectional overrides), line breaks and lone surrogates.
_UNSAFE = ("Cc", "Cf", "Zl", "Zp", "Cs")


def printable(value: object, keep: str = "") -> str:
    return "".join(
        ascii(character)[1:-1]
        if character not in keep and unicodedata.category(character) in _UNSAFE
        else character
        for character in str(value)
    )


def text(*parts: object | tuple[object, str]) -> Text:
    """Each part is a value, or a value and its style."""
    line = Text()
    for part in parts:
        value, style = part if isinstance(part, tuple) else (part, "")
        line.append(printable(value), style)
    return line


def quoted(value: str | None) -> str:
    return json.dumps(value, ensure_ascii=False)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def show(*items: RenderableType, stderr: bool = False) -> None:
    stream = sys.stderr if stderr else sys.stdout
    if reconfigure := getattr(stream, "reconfigure", None):
        reconfigure(errors="backslashreplace")
    # Through a pipe there is no width to fit, and a wrapped line would defeat grep.
    width = None if stream.isatty() else 400
    console = Console(file=stream, width=width, markup=False, emoji=False, highlight=False)
    for item in items:
        console.print(item, soft_wrap=isinstance(item, Text | str))


def write_document(document: str) -> None:
    """Always UTF-8, whatever the locale, because it is headed for a file."""
    click.echo(document.encode(), nl=False)


def show_json(document: Mapping[str, Any], indent: int | None = 2) -> None:
    """Written piece by piece. A function in the document stands for what it returns."""
    encoder = json.JSONEncoder(indent=indent, default=lambda v: v() if callable(v) else str(v))
    pieces = encoder.iterencode({"version": JSON_VERSION, **document})
    while text := "".join(islice(pieces, 10_000)):
        click.echo(text, nl=False)
    click.echo()


def note(message: str) -> None:
    show(text((message, "dim")), stderr=True)


def warn(*messages: str) -> None:
    show(*(text(("Warning: ", "bold yellow"), message) for message in messages), stderr=True)


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise click.UsageError(
            "there is no terminal to ask on, so nothing was written. Pass --yes."
        )
    click.confirm(printable(question), abort=True, err=True)


@contextmanager
def progress(activity: str) -> Iterator[Callable[[int], None]]:
    """Yields a function that counts resources done."""
    columns = (
        SpinnerColumn(),
        TextColumn(activity + ": {task.completed:,.0f}"),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    ) as display:
        task = display.add_task(activity, total=None)
        yield lambda done: display.advance(task, done)
