"""Reads back the JSON Lines files that the command writes."""

import json
import re
from pathlib import Path

from tagheir_cli.errors import Failure


def read_lines(file: str, max_megabytes: int, advice: str) -> list[str]:
    """The last is what follows the final line end. `advice` says which file to give instead."""
    try:
        if Path(file).stat().st_size > max_megabytes * 10**6:
            raise Failure(f"{file} is over {max_megabytes:,} MB. {advice}")
        data = Path(file).read_bytes()
        return re.split(r"\r\n?|\n", data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise Failure(f"cannot read {file} ({error.strerror}). {advice}") from error
    except UnicodeDecodeError as error:
        raise Failure(f"{file} is not text. {advice}") from error
