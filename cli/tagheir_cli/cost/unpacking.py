"""Takes a bill's file out of its gzip or zip, and stops early at one that is far too large."""

import gzip
import zipfile
from pathlib import Path
from typing import IO, BinaryIO

from tagheir_cli.cost import limits
from tagheir_cli.cost.limits import TooLarge

_ZIP, _GZIP = b"PK\x03\x04", b"\x1f\x8b"
_BLOCK_BYTES = 1_000_000


def unpacked(path: Path, scratch: Path) -> Path:
    """DuckDB could read gzip itself, but says nothing if the file has been cut short."""
    given_bytes, layers = path.stat().st_size, 0
    while True:
        with path.open("rb") as packed:
            if not (start := packed.read(len(_ZIP))).startswith((_ZIP, _GZIP)):
                return path
            if (layers := layers + 1) > limits.MAX_PACKING_LAYERS:
                raise TooLarge("is packed more than twice over. Give the file that AWS delivered.")
            packed.seek(0)
            # The ratio is of the file as it was given, however many layers that has.
            ratio = limits.MAX_PACKING_RATIO * given_bytes / path.stat().st_size
            path = scratch / f"layer-{layers}"
            with _csv_in(packed) if start == _ZIP else gzip.GzipFile(fileobj=packed) as contents:
                _copy(contents, path, packed, ratio)


def _csv_in(packed: BinaryIO) -> IO[bytes]:
    archive = zipfile.ZipFile(packed)
    if len(members := [n for n in archive.namelist() if n.lower().endswith(".csv")]) != 1:
        raise ValueError("it is a workbook, or an archive that does not hold one CSV file")
    return archive.open(members[0])


def _copy(contents: IO[bytes] | gzip.GzipFile, to: Path, packed: BinaryIO, ratio: float) -> None:
    with to.open("wb") as file:
        while block := contents.read(_BLOCK_BYTES):
            file.write(block)
            allowed = limits.FREE_UNPACKED_BYTES + ratio * packed.tell()
            if file.tell() > min(allowed, limits.MAX_UNPACKED_BYTES):
                raise TooLarge(
                    f"unpacks to over {limits.MAX_PACKING_RATIO} times its size, or to over "
                    f"{limits.MAX_UNPACKED_BYTES // 10**9} GB, which are the limits. If it really "
                    "is a bill, unpack it yourself."
                )
