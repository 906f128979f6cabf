"""DuckDB, held to this machine and to a bounded amount of memory."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from tagheir_cli.cost.limits import DATABASE_MEGABYTES

# Each thread needs buffers of its own, which have to fit in DuckDB's memory.
_MAX_THREADS = 4


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        # Is told how much of the running query is done, from 0 to 1.
        self.on_progress: Callable[[float], None] = lambda share: None

    def rows(self, sql: str) -> Iterator[tuple[Any, ...]]:
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self.connection.execute, sql)
            try:
                while wait([running], timeout=0.1).not_done:
                    self.on_progress(max(0.0, self.connection.query_progress()) / 100)
            except KeyboardInterrupt:
                self.connection.interrupt()
                raise
        result = running.result()
        while some := result.fetchmany(10_000):
            yield from some


@contextmanager
def open_database(scratch: Path) -> Iterator[Database]:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": f"{DATABASE_MEGABYTES}MB",
        "temp_directory": str(scratch / "spill"),
        "preserve_insertion_order": False,
        "threads": min(_MAX_THREADS, os.cpu_count() or 1),
    }
    with duckdb.connect(config=settings) as connection:
        connection.execute(
            "SET TimeZone = 'UTC'; SET enable_progress_bar = true; "
            "SET enable_progress_bar_print = false; SET enable_external_file_cache = false"
        )
        yield Database(connection)
