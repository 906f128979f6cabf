"""Finds the measured keys among a bill's tags, which each format spells in its own way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from tagheir.policy.keys import Keys
from tagheir_cli.cost.layouts import normalised
from tagheir_cli.cost.tables import Column, Table, literal

Query = Callable[[str], list[tuple[Any, ...]]]


@dataclass(frozen=True)
class BillTag:
    """One tag that a file has."""

    name: str
    sql: str
    # Its name has been through `normalised`, and so can only be compared with another that has.
    is_normalised: bool

    def means(self, key: str, keys: Keys) -> bool:
        if not self.is_normalised:
            return keys.meant_by(self.name) == key
        if key not in keys.declared:
            return self.is_exactly(key)
        # For a declared key the case does not matter, and a capital becomes an underscore.
        spellings = {_normalised_key(n).replace("_", "") for n in (key, *keys.spec(key).aliases)}
        return self.name.replace("_", "") in spellings

    def is_exactly(self, key: str) -> bool:
        return self.name == (_normalised_key(key) if self.is_normalised else key)


def _normalised_key(key: str) -> str:
    return normalised(key if key.startswith("aws:") else f"user:{key}")


def tag_maps(table: Table) -> list[Column]:
    return [
        column for column in table.columns if column.heading.lower() in ("tags", "resource_tags")
    ]


def tags_in(table: Table, query: Query) -> Iterator[BillTag]:
    for column in table.columns:
        if column.heading.startswith("resourceTags/"):
            yield BillTag(_plain(column.heading), f"{column.sql}::VARCHAR", False)
        elif column.heading.startswith("resource_tags_"):
            yield BillTag(
                column.heading.removeprefix("resource_tags_"), f"{column.sql}::VARCHAR", True
            )
    for column in tag_maps(table):
        for name, sql in _entries(table, column, query):
            # `tags` also holds accounts' tags and cost categories, whose prefixes stay on.
            is_normalised = column.heading == "resource_tags" and name == normalised(name)
            yield BillTag(_plain(name), sql, is_normalised and name.startswith(("user_", "aws_")))


def _plain(name: str) -> str:
    return name.removeprefix("resourceTags/").removeprefix("user:")


def _entries(table: Table, column: Column, query: Query) -> Iterator[tuple[str, str]]:
    """Each key that the map has in any row, with the SQL that gives its value."""
    if column.type in ("VARCHAR", "JSON"):
        text = f"nullif({column.sql}::VARCHAR, '')"
        maps = f"SELECT DISTINCT {text} AS tags FROM {table.sql}"
        for (name,) in query(f"SELECT DISTINCT unnest(json_keys(tags)) FROM ({maps}) ORDER BY 1"):
            pointer = "/" + name.replace("~", "~0").replace("/", "~1")
            yield name, f"json_extract_string({text}, {literal(pointer)})"
    elif column.type.startswith(("MAP", "STRUCT")):
        tags = column.sql if column.type.startswith("MAP") else f"map_from_entries({column.sql})"
        for (name,) in query(
            f"SELECT DISTINCT unnest(map_keys({tags})) FROM {table.sql} ORDER BY 1"
        ):
            yield name, f"{tags}[{literal(name)}]::VARCHAR"
