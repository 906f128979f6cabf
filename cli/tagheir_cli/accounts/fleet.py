"""Does one piece of work in each of a command's accounts and Regions, whether one or many."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import click

from tagheir_cli.accounts.account import Account
from tagheir_cli.accounts.narrowing import scopes_of
from tagheir_cli.accounts.places import Place
from tagheir_cli.basics import terminal
from tagheir_cli.basics.errors import Failure, explained
from tagheir_cli.basics.flags import Narrowing
from tagheir_cli.basics.terminal import text

T = TypeVar("T")
A = TypeVar("A", bound=Account, covariant=True)

# Each account and Region has its own API limits, so this is bounded by memory and not by AWS.
WORKERS = 16


@dataclass(frozen=True)
class PlaceFailure:
    place: Place
    cause: str


@dataclass
class Fleet(Generic[A]):
    """Remembers where the work failed, so that no total can pass for whole when it is not."""

    # The caller's own account, or of exports the first.
    home: A
    # How to reach each place. None if `home` is the only one, whose errors then end the command.
    visit: Callable[[Place], A] | None = None
    places: list[Place] = field(default_factory=list)
    failures: list[PlaceFailure] = field(default_factory=list)
    # Says what an error means in an account that is not the caller's, if it can say better.
    cause_of: Callable[[Exception], str | None] = lambda error: None

    @property
    def is_of_many(self) -> bool:
        """Output names each result's account and Region only then, even if the flags found one."""
        return self.visit is not None

    def each(
        self, activity: str, work: Callable[[A, Place], T], places: Iterable[Place] | None = None
    ) -> Iterator[tuple[Place, T]]:
        """In order. Only a few results wait at a time, however many accounts there are."""
        if (visit := self.visit) is None:
            place = Place(self.home.aws.account, self.home.aws.region)
            yield place, work(self.home, place)
            return

        def work_in(place: Place) -> T:
            terminal.speaking_of.set(self.prefix(place))
            return work(visit(place), place)

        to_start = deque(self.places if places is None else places)
        waiting: deque[tuple[Place, Future[T]]] = deque()
        pool = ThreadPoolExecutor(WORKERS)
        try:
            with terminal.percent_progress(activity, total := len(to_start)) as show:
                for done in range(total):
                    while to_start and len(waiting) < 2 * WORKERS:
                        waiting.append((to_start[0], pool.submit(work_in, to_start.popleft())))
                    yield from self._result(*waiting.popleft())
                    show(done + 1, 0)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _result(self, place: Place, future: Future[T]) -> Iterator[tuple[Place, T]]:
        try:
            result = future.result()
        except click.ClickException as error:
            self.failures.append(PlaceFailure(place, error.message))
        except Exception as error:
            cause = self.cause_of(error) or explained(error).message
            self.failures.append(PlaceFailure(place, cause))
        else:
            yield place, result

    def prefix(self, place: Place) -> str:
        """What starts a sentence about one place."""
        return f"{place}: " if self.is_of_many else ""

    def fields_of(self, place: Place) -> dict[str, str]:
        """What a JSON entry about one place starts with."""
        return place.as_json if self.is_of_many else {}

    def check_matched(self, only: Narrowing, resources: int) -> None:
        """Among many accounts most will lack any one group, so only the total can show a typo."""
        if (scopes := scopes_of(only)) and not resources and not self.failures:
            where = "anywhere" if self.is_of_many else f"in {self.home.aws.region}"
            names = " and ".join(f"{scope.owner} {', '.join(scope.names)}" for scope in scopes)
            raise Failure(f"nothing {where} belongs to {names}. Check the spelling.")

    @property
    def caveats(self) -> list[str]:
        if not (self.failures and self.is_of_many):
            return []
        pairs = len({*self.places, *(each.place for each in self.failures)})
        failed = f"{len(self.failures):,} of {pairs:,} account and Region pairs failed"
        return [f"{failed}, so the totals are NOT complete."]

    @property
    def problems(self) -> list[str]:
        """For a document that is read away from the terminal."""
        return [*(f"{each.place}: {each.cause}" for each in self.failures), *self.caveats]

    def as_json(self, is_partial: bool = False) -> dict[str, Any]:
        failures = [{**each.place.as_json, "cause": each.cause} for each in self.failures]
        document = {"complete": not (failures or is_partial), "failures": failures}
        return document if self.is_of_many else {}

    def show_failures(self) -> None:
        for each in self.failures:
            line = text(("Error: ", "bold red"), self.prefix(each.place), each.cause)
            terminal.show(line, stderr=True)
        terminal.warn(*self.caveats)
