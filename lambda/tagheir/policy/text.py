"""Policy text: from a file as people save it, and into SSM."""

import json
import re
from pathlib import Path

from tagheir.policy.errors import PolicyError

MAX_BYTES = 64 * 1024
SSM_STANDARD_LIMIT = 4096
SSM_ADVANCED_LIMIT = 8192


def starter_text() -> str:
    return Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8")


def read_policy_file(path: str | Path) -> str:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise PolicyError(f"cannot read the file ({error.strerror}). Check its path.") from error
    check_size(len(data))
    encoding = json.detect_encoding(data)
    try:
        text = tidy(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"the file is not valid {encoding.upper()}. Save it as UTF-8."
        raise PolicyError(cause, line) from error
    if not text.strip():
        # Likelier a failed export than a wish for the defaults.
        raise PolicyError("the file is empty. For the defaults, write 'version: 2'.")
    return text


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise PolicyError("the policy is over the limit of 64 KB. Check that it is the right file.")


def tidy(text: str) -> str:
    """Drops what editors add unseen: a byte-order mark, CR line ends, DOS's end-of-file mark."""
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def check_fits_ssm(text: str, limit: int = SSM_ADVANCED_LIMIT) -> None:
    if len(text) > limit:
        way_out = "Shorten it; comments count."
        if len(text) <= SSM_ADVANCED_LIMIT:
            way_out = f"Shorten it, or pass --advanced for a paid one of {SSM_ADVANCED_LIMIT}."
        raise PolicyError(
            f"the policy has {len(text)} characters and the SSM parameter holds {limit}. {way_out}"
        )
    if found := re.search(r"\{\{.*?\}\}", text, re.DOTALL):
        raise PolicyError(
            "SSM refuses '{{ }}', even in a comment. Templates are written ${name}.",
            text.count("\n", 0, found.start()) + 1,
        )
