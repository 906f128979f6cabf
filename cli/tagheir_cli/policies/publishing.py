"""A policy's tables, on their way into the stack's bucket and back out of it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from tagheir.aws.calls import Call
from tagheir.aws.errors import AwsError
from tagheir.policy import PolicyError, parse_policy
from tagheir.policy.files import PolicyFile
from tagheir.policy.pins import object_key, pins_in, without_pins
from tagheir.policy.tables import Table
from tagheir_cli.accounts import ways
from tagheir_cli.accounts.live import LiveAccount
from tagheir_cli.basics.errors import Failure
from tagheir_cli.basics.terminal import counted

_ROWS_SHOWN = 40


def check_publishable(account: LiveAccount, file: PolicyFile) -> None:
    if file.files and not account.installation.table_buckets:
        remedy = ways.to_set(account.installation.settings.way, "table_bucket", True)
        raise Failure(f"this policy has a table, and the deployment has no bucket for it. {remedy}")


def upload(account: LiveAccount, file: PolicyFile) -> None:
    """Each is named by its hash, so no policy that is live, or in the history, is affected."""
    for bucket, (pin, data) in product(account.installation.table_buckets, file.files.items()):
        account.aws.call(Call("s3", "PutObject"), Bucket=bucket, Key=object_key(pin), Body=data)


def table_changes(account: LiveAccount, file: PolicyFile, live_text: str) -> Iterator[str]:
    """As the lines of a diff."""
    live_pins = pins_in(live_text)
    for name, spec in file.policy.tables.items():
        new, pin = file.policy.rows.get(name), live_pins.get(name)
        if not isinstance(new, Table) or pin == spec.pin:
            continue
        old = account.tables.table(name, replace(spec, pin=pin)) if pin else None
        if not isinstance(old, Table):
            yield f"@@ table {name}: {counted(len(new.rows), 'row')}, with none to compare them to"
            continue
        keys = [key for key in {**old.rows, **new.rows} if old.rows.get(key) != new.rows.get(key)]
        yield f"@@ table {name}: {len(keys):,} of {counted(len(new.rows), 'row')} changed"
        for key in keys[:_ROWS_SHOWN]:
            for sign, rows in (("-", old.rows), ("+", new.rows)):
                if key in rows:
                    yield f"{sign}{', '.join(key)}: {', '.join(rows[key])}"
        if len(keys) > _ROWS_SHOWN:
            yield f" and {len(keys) - _ROWS_SHOWN:,} more"


def save_copy(account: LiveAccount, text: str, folder: Path) -> list[Path]:
    """Writes the policy and its published tables, ready to edit and push. Overwrites nothing."""
    files = {folder / "policy.yaml": without_pins(text).encode()}
    try:
        for name, spec in parse_policy(text).tables.items():
            if spec.is_url:
                continue
            # Whoever can edit the parameter must not be able to choose where we write.
            if not (folder / spec.file).resolve().is_relative_to(folder.resolve()):
                raise Failure(
                    f"the table {name} lies outside the policy's folder, at {spec.file}. Fetch it "
                    f"from s3://{account.installation.settings.table_bucket}/"
                    f"{object_key(spec.pin or '')}."
                )
            files[folder / spec.file] = account.tables.download(spec)[0]
        if taken := [path for path in files if path.exists()]:
            raise Failure(f"{taken[0]} exists already. Choose another folder.")
        for path, data in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
    except (OSError, PolicyError, AwsError) as error:
        raise Failure(f"could not copy the policy into {folder}: {error}") from error
    return list(files)
