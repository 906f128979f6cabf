"""Does one piece of work in each account and Region, side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any, TypeVar

import click

from tagheir.aws.calls import Call
from tagheir.aws.errors import AwsError
from tagheir.aws.organizations import Organization
from tagheir.model import Owner
from tagheir_cli.errors import Failure, explained, is_about_credentials
from tagheir_cli.fleet.places import ALL, Place, accounts_of, check_flags
from tagheir_cli.fleet.sessions import ASSUME_ROLE, Sessions
from tagheir_cli.options import Common, Narrowing, PolicyChoice
from tagheir_cli.views import terminal
from tagheir_cli.views.terminal import text
from tagheir_cli.workspace import Visit, Workspace

T = TypeVar("T")

DEFAULT_ROLE = "OrganizationAccountAccessRole"
# Each account and Region has its own API limits, so this is bounded by memory and not by AWS.
WORKERS = 16


@dataclass(frozen=True)
class PlaceFailure:
    place: Place
    cause: str


class Fleet:
    """Remembers where the work failed, so that no total can pass for whole when it is not."""

    def __init__(
        self, common: Common, choice: PolicyChoice | None = None, only: Narrowing | None = None
    ) -> None:
        spread = common.spread
        check_flags(spread)
        if (only and only.ids) or (choice and choice.export) or common.function:
            raise click.UsageError(
                "ids, --from and --function name things in one account and Region, so they do not "
                "go with --accounts, --ou or --regions."
            )
        self.home, self.failures = Workspace(common, choice), list[PlaceFailure]()
        self._scope = (*only.group, *only.cluster) if only else ()
        self._role = spread.role or DEFAULT_ROLE
        self._sessions = Sessions(self.home.aws, self._role, common.profile, WORKERS)
        self._organization, self._lock = Organization(self.home.aws), Lock()
        self._administrator = None
        if not self.home.policy_from_file and self.home.publisher and self.home.stored.policy:
            # Its policy is read now, and so only once, for the threads to share.
            self._administrator, _ = self.home, self.home.policy
        accounts = accounts_of(spread, self.home.aws.account, self._organization)
        self.places = self._with_regions(accounts, spread.regions or (self.home.aws.region,))

    def each(
        self,
        activity: str,
        work: Callable[[Workspace, Place], T],
        places: Iterable[Place] | None = None,
    ) -> Iterator[tuple[Place, T]]:
        """In order. Only a few results wait at a time, however many accounts there are."""
        places = list(self.places if places is None else places)
        waiting: deque[tuple[Place, Future[T]]] = deque()
        pool = ThreadPoolExecutor(WORKERS)
        try:
            with terminal.percent_progress(activity, len(places)) as show:
                for number in range(len(places) + 2 * WORKERS):
                    for place in places[number : number + 1]:
                        waiting.append((place, pool.submit(self._visit, place, work)))
                    if waiting and number >= 2 * WORKERS:
                        yield from self._result(*waiting.popleft())
                        show(number + 1 - 2 * WORKERS, 0)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    @property
    def caveats(self) -> list[str]:
        if not self.failures:
            return []
        pairs = len({*self.places, *(each.place for each in self.failures)})
        failed = f"{len(self.failures):,} of {pairs:,} account and Region pairs failed"
        return [f"{failed}, so the totals are NOT complete."]

    @property
    def problems(self) -> list[str]:
        """For a document that is read away from the terminal."""
        return [*(f"{each.place}: {each.cause}" for each in self.failures), *self.caveats]

    def check_matched(self, resources: int) -> None:
        if self._scope and not resources and not self.failures:
            raise Failure(
                f"nothing anywhere belongs to {', '.join(self._scope)}. Check the spelling."
            )

    def as_json(self, is_partial: bool = False) -> dict[str, Any]:
        failures = [{**each.place.as_json, "cause": each.cause} for each in self.failures]
        return {"complete": not (failures or is_partial), "failures": failures}

    def show_failures(self) -> None:
        for each in self.failures:
            terminal.show(text(("Error: ", "bold red"), f"{each.place}: {each.cause}"), stderr=True)
        terminal.warn(*self.caveats)

    def _with_regions(self, accounts: list[Place], regions: tuple[str, ...]) -> list[Place]:
        if regions != (ALL,):
            return [replace(account, region=name) for account in accounts for name in regions]

        def enabled(workspace: Workspace, place: Place) -> list[str]:
            return sorted(
                r["RegionName"]
                for r in workspace.aws.items(Call("ec2", "DescribeRegions"), "Regions")
            )

        # Each account has opted into Regions of its own.
        found = self.each("Listing Regions", enabled, (replace(a, region=ALL) for a in accounts))
        return [replace(account, region=name) for account, names in found for name in names]

    def _visit(self, place: Place, work: Callable[[Workspace, Place], T]) -> T:
        terminal.speaking_of.set(f"{place}: ")
        aws = self._sessions.open(
            place.account, self.home.aws.region if place.region == ALL else place.region
        )
        visit = Visit(aws, lambda: self._owners_of(place.account), self._administrator)
        return work(self.home.visiting(visit), place)

    def _owners_of(self, account: str) -> list[Owner]:
        # One at a time, as Organizations' limits are the whole organization's.
        with self._lock:
            return self._organization.owners_of(account)

    def _result(self, place: Place, future: Future[T]) -> Iterator[tuple[Place, T]]:
        try:
            result = future.result()
        except Exception as error:
            self.failures.append(PlaceFailure(place, self._cause(error)))
        else:
            yield place, result

    def _cause(self, error: Exception) -> str:
        if isinstance(error, click.ClickException):
            return error.message
        if isinstance(error, AwsError) and error.action == ASSUME_ROLE.action:
            if not (error.retryable or is_about_credentials(error)):
                return (
                    f"cannot assume the role {self._role} ({error.code}). Check that the account "
                    "has it, that it trusts yours, and that you may assume it; or pass --role."
                )
        elif isinstance(error, AwsError) and is_about_credentials(error):
            return f"AWS refused the credentials ({error.code}). Is the Region enabled there?"
        return explained(error).message
