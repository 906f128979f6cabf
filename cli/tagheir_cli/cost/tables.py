"""One file of a bill, as a table that DuckDB can query."""

import csv
import glob
import gzip
import io
import json
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import duckdb

_HEADER_BYTES = 1_000_000
_DELIMITERS = ",;\t"


def literal(text: str) -> str:
    """Text from a bill or from the user, as SQL that can only be text."""
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


@dataclass(frozen=True)
class Column:
    # As the file has it, and as a query names it. Headings may differ only in case, which to
    # DuckDB is no difference, so a query names each column by its position.
    heading: str
    sql: str
    type: str


@dataclass(frozen=True)
class Table:
    sql: str
    columns: list[Column]


def open_table(database: duckdb.DuckDBPyConnection, path: Path, scratch: Path) -> Table | None:
    """None for an empty file: AWS empties the chunks that a refresh no longer needs."""
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    if start.startswith(b"PK\x03\x04"):
        return open_table(database, _unzipped(path, scratch), scratch)
    if start.startswith(b"\x1f\x8b"):
        # DuckDB would read a file that has been cut short as far as it goes, and say nothing.
        with gzip.open(path) as packed, (target := _new_file(scratch)).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        return open_table(database, target, scratch)
    if not start:
        return None
    name = literal(glob.escape(str(path)))
    return _parquet(database, name) if start.startswith(b"PAR1") else _csv(name, start)


def _new_file(scratch: Path) -> Path:
    return Path(mkdtemp(dir=scratch), "unpacked")


def _unzipped(path: Path, scratch: Path) -> Path:
    with zipfile.ZipFile(path) as archive:
        if len(members := [n for n in archive.namelist() if n.lower().endswith(".csv")]) != 1:
            raise ValueError("it is a workbook, or an archive that does not hold one CSV file")
        with archive.open(members[0]) as packed, (target := _new_file(scratch)).open("wb") as file:
            shutil.copyfileobj(packed, file)
    return target


def _parquet(database: duckdb.DuckDBPyConnection, name: str) -> Table:
    source = f"read_parquet({name}, hive_partitioning = false)"
    described = database.execute(f"DESCRIBE FROM {source}").fetchall()
    columns = [Column(row[0], f"c{number}", row[1]) for number, row in enumerate(described)]
    return Table(f"{source} AS bill({', '.join(column.sql for column in columns)})", columns)


def _csv(name: str, start: bytes) -> Table:
    encoding = json.detect_encoding(start)
    text = start.decode(encoding, errors="replace")
    rows = (
        (d, next(csv.reader(io.StringIO(text, newline=""), delimiter=d), [])) for d in _DELIMITERS
    )
    delimiter, headings = max(rows, key=lambda row: len(row[1]))
    columns = [
        Column(text.strip(), f"c{number}", "VARCHAR") for number, text in enumerate(headings)
    ]
    types = ", ".join(f"{column.sql}: 'VARCHAR'" for column in columns)
    return Table(
        f"""read_csv({name}, auto_detect = false, header = true, columns = {{{types}}},
            delim = {literal(delimiter)}, quote = '"', escape = '"', nullstr = ['', 'NULL'],
            encoding = '{"utf-16" if encoding.startswith("utf-16") else "utf-8"}',
            compression = 'none', hive_partitioning = false)""",
        columns,
    )
