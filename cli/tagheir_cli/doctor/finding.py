"""What a check says."""

from collections.abc import Callable
from dataclasses import dataclass

from tagheir.aws.errors import AwsError
from tagheir.function.self_check.trials import Status
from tagheir_cli.basics.errors import is_about_credentials, remedy_for

READ_LOG = "Read the cause with `tagheir logs --since 1d`."


@dataclass(frozen=True)
class Finding:
    detail: str
    status: Status = Status.OK
    # A finding with a remedy makes `doctor` exit with 1.
    remedy: str | None = None
    # Worth a look, though nothing is broken.
    warnings: tuple[str, ...] = ()
    # For --evidence, which leaves the detail out. It must hold nothing that is the account's own.
    cause: str = ""


Check = Callable[[], Finding]


def failed(cause: str, detail: str, remedy: str) -> Finding:
    return Finding(detail, Status.FAIL, remedy, cause=cause)


def warned(cause: str, detail: str, *warnings: str) -> Finding:
    return Finding(detail, Status.WARN, warnings=warnings, cause=cause)


def unchecked(cause: str, detail: str) -> Finding:
    return Finding(detail, Status.UNCHECKED, cause=cause)


def attempt(check: Check, is_optional: bool = False) -> Finding:
    """A check that AWS does not let us make is unchecked, and the others go on."""
    try:
        return check()
    except AwsError as error:
        if is_about_credentials(error):
            raise
        detail, cause = f"could not be checked: {error}", f"{error.action} {error.code}"
        if is_optional:
            return unchecked(cause, f"{detail.rstrip('.')}. {remedy_for(error)}")
        return Finding(detail, Status.UNCHECKED, remedy_for(error), cause=cause)


def optional(check: Check) -> Check:
    """For a check that needs more rights than reading tags does, and that a user may lack."""
    return lambda: attempt(check, is_optional=True)


def ago(seconds: float) -> str:
    unit, size = next((u, s) for u, s in (("h", 3600), ("min", 60), ("s", 0)) if seconds >= 2 * s)
    return f"{int(seconds / (size or 1))} {unit} ago"
