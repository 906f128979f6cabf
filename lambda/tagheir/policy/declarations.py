"""Reads a policy's `keys`, and refuses what could mean two things."""

from collections.abc import Iterable
from typing import Any

from tagheir.policy.document import Document, Path
from tagheir.policy.keys import KeySpec, folded


def read_keys(document: Document, fields: dict[str, Any]) -> dict[str, KeySpec]:
    declared = {}
    for key, given in fields.items():
        values = given.get("values")
        if values is not None:
            pairs = (
                values.items() if isinstance(values, dict) else ((value, ()) for value in values)
            )
            values = {value: tuple(spellings) for value, spellings in pairs}
        spec = KeySpec(
            tuple(given.get("aliases", ())), values, tuple(given.get("placeholders", ()))
        )
        meanings = [
            (text, repr(value)) for value in values or () for text in (value, *values[value])
        ]
        meanings += [(text, "a placeholder") for text in spec.placeholders]
        _check_one_meaning(document, ((("keys", key), *meaning) for meaning in meanings))
        declared[key] = spec
    _check_one_meaning(
        document,
        ((("keys", key), n, repr(key)) for key in declared for n in (key, *declared[key].aliases)),
    )
    return declared


def _check_one_meaning(document: Document, words: Iterable[tuple[Path, str, str]]) -> None:
    meanings: dict[str, str] = {}
    for path, word, meaning in words:
        if (earlier := meanings.setdefault(folded(word), meaning)) != meaning:
            cause = f"{word!r} stands for both {earlier} and {meaning} (case is ignored). Keep one."
            raise document.error(path, cause)
