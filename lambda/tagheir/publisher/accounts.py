"""Publishes each account's name, units and tags, in a pass that may take several runs.

A pass goes through the organization a unit at a time, and writes each account as it comes to it.
A run that is out of time stores the units that are left, and the next goes on from there.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tagheir.aws.errors import AwsError, Fault
from tagheir.aws.organizations import Node, Organization, Placement
from tagheir.aws.published import ACCOUNTS_PREFIX, account_document, account_key
from tagheir.publisher.bucket import RegionalBucket, digest_of

PROGRESS_KEY = f"{ACCOUNTS_PREFIX}progress.json"
_FORMAT = {"format": "tagheir-progress", "version": 1}
# With fewer accounts, a pass comes to a new one within a couple of minutes.
_LARGE = 500
# With more new ones, going unit by unit is quicker than asking where each one is.
_FEW_NEW = 200


@dataclass
class Progress:
    """A stored format (lambda/FORMATS.md)."""

    # The units that are left, of which the last is under way.
    units: list[Placement] = field(default_factory=list)
    # In that unit, the accounts up to this id are done.
    after: str = ""
    # The buckets that the pass has written to from its start.
    buckets: list[str] = field(default_factory=list)

    def document(self) -> bytes:
        return json.dumps({**_FORMAT, **vars(self)}).encode()

    @classmethod
    def read(cls, data: bytes) -> "Progress":
        """One that is damaged, or a later release's, only makes the pass start again."""
        with suppress(ValueError, LookupError, TypeError):
            stored = json.loads(data)
            if all(stored[name] == value for name, value in _FORMAT.items()):
                units = [tuple(Node(*node) for node in unit) for unit in stored["units"] if unit]
                return cls(units, str(stored["after"]), list(stored["buckets"]))
        return cls()


@dataclass
class AccountsRun:
    organization: Organization
    # The first is the publisher's own Region's.
    buckets: Sequence[RegionalBucket]
    is_out_of_time: Callable[[], bool]
    errors: list[str]
    progress: Progress = field(default_factory=Progress)
    accounts: int = 0
    written: int = 0
    # What each bucket holds. One that fails is dropped for the rest of the run.
    _digests: dict[RegionalBucket, dict[str, str]] = field(default_factory=dict)
    # The Regions are written side by side.
    _pool: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(32))

    def run(self, may_begin: bool) -> None:
        stored = Progress()
        with self._noting("the progress"):
            if self.buckets[0].digests(PROGRESS_KEY):
                stored = Progress.read(self.buckets[0].get(PROGRESS_KEY))
        if not (stored.units or may_begin):
            return
        names = sorted(bucket.name for bucket in self.buckets)
        self.progress = Progress([*stored.units], stored.after, names)
        if not stored.units or stored.buckets != names:
            self.progress = Progress(self.organization.roots(), "", names)
        for bucket in self.buckets:
            with self._noting(bucket.name):
                self._digests[bucket] = bucket.digests(ACCOUNTS_PREFIX)
        with self._pool:
            self._new_accounts_first()
            while self.progress.units and self._digests and not self.is_out_of_time():
                if not self._next_unit():
                    break
        if self.progress != stored and (self.progress.units or stored.units):
            self.buckets[0].put(PROGRESS_KEY, self.progress.document())

    def _new_accounts_first(self) -> None:
        if len(present := next(iter(self._digests.values()), {})) < _LARGE:
            return
        with self._noting("the list of accounts"):
            listed = self.organization.active_accounts()
            new = [account for account in listed if account_key(account.id) not in present]
            for account in new if len(new) <= _FEW_NEW else ():
                if not self.is_out_of_time():
                    with self._noting(f"account {account.id}"):
                        self._publish(self.organization.placement_of(account))

    def _next_unit(self) -> bool:
        """False if the unit has to wait for the next run."""
        progress, inner = self.progress, []
        unit = progress.units[-1]
        try:
            for placement in sorted(self.organization.accounts_in(unit)):
                if (account := placement[0].id) <= progress.after:
                    continue
                if self.is_out_of_time():
                    return False
                with self._noting(f"account {account}"):
                    self._publish(placement)
                progress.after = account
            inner = self.organization.units_in(unit)
        except AwsError as error:
            self._note(f"unit {unit[0].id}", error)
            if error.retryable:
                return False
        progress.units[-1:], progress.after = inner, ""
        return True

    def _publish(self, placement: Placement) -> None:
        key = account_key(placement[0].id)
        data = account_document(self.organization.owners_at(placement))
        self.accounts += 1
        behind = [b for b, present in self._digests.items() if present.get(key) != digest_of(data)]
        for bucket, write in [(b, self._pool.submit(b.put, key, data)) for b in behind]:
            try:
                write.result()
                self._digests[bucket][key] = digest_of(data)
                self.written += 1
            except AwsError as error:
                self.errors.append(f"{bucket.name}: {error}")
                del self._digests[bucket]

    @contextmanager
    def _noting(self, subject: str) -> Iterator[None]:
        """One part's trouble keeps nothing from the others."""
        try:
            yield
        except AwsError as error:
            self._note(subject, error)

    def _note(self, subject: str, error: AwsError) -> None:
        # Accounts and units do go while a pass is under way.
        if error.fault is not Fault.NOT_FOUND:
            self.errors.append(f"{subject}: {error}")
