"""Which accounts and Regions the flags name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import click

from tagheir.aws.errors import AwsError
from tagheir.aws.organizations import Node, Organization, Placement
from tagheir.policy.errors import suggest
from tagheir_cli.basics.errors import Failure, is_about_credentials
from tagheir_cli.basics.flags import Spread

ALL = "all"
NO_UNIT = "(unknown)"


@dataclass(frozen=True)
class Place:
    """One account and Region."""

    account: str
    region: str
    name: str = ""
    # The unit that the account is directly in, as a path such as Root/Workloads/Prod.
    unit: str = NO_UNIT

    def __str__(self) -> str:
        return " ".join(filter(None, (self.account, self.name and f"({self.name})", self.region)))

    @property
    def file_name(self) -> str:
        return f"{self.account}-{self.region}.jsonl"

    @property
    def as_json(self) -> dict[str, str]:
        return {"account": self.account, "region": self.region}


def check_flags(spread: Spread) -> None:
    for flag, given, pattern, wanted in (
        ("--accounts", spread.accounts, "[0-9]{12}", "ids of 12 digits"),
        ("--regions", spread.regions, r"[a-z]{2,4}(-[a-z]+)+-[0-9]+", "names such as eu-west-1"),
    ):
        if given != (ALL,) and (bad := [text for text in given if not re.fullmatch(pattern, text)]):
            raise click.UsageError(f"{flag} takes {wanted}, or `all` by itself; not {bad[0]!r}.")
    if spread.role and not re.fullmatch(r"[\w+=,.@/-]+", spread.role, re.ASCII):
        raise click.UsageError("--role takes a role's name, the same in each account; not an ARN.")


def accounts_of(spread: Spread, own_account: str, organization: Organization) -> list[Place]:
    """Each with no Region yet."""
    must_list = bool(spread.ou) or spread.accounts == (ALL,)
    try:
        placements = organization.placements() if must_list or spread.accounts else []
    except AwsError as error:
        if is_about_credentials(error):
            raise
        if must_list:
            raise Failure(
                f"cannot list the organization's accounts ({error}). Use the management account or "
                "a delegated administrator, or give --accounts their ids."
            ) from error
        placements = []
    if spread.ou:
        placements = _under(spread.ou, placements)
    known = {placement[0].id: _place(placement) for placement in placements}
    if spread.ou or spread.accounts == (ALL,):
        ids = [name for name in known if spread.accounts in ((), (ALL,)) or name in spread.accounts]
    else:
        ids = list(spread.accounts or [own_account])
    if not ids:
        raise Failure("no active account is both in --accounts and under --ou. Check them.")
    return [known.get(name) or Place(name, "") for name in sorted(set(ids))]


def _place(placement: Placement) -> Place:
    account, *units = placement
    return Place(account.id, "", account.name, _path(units))


def _under(wanted: Sequence[str], placements: Sequence[Placement]) -> list[Placement]:
    """A unit may be given by its id, its name or its path."""
    paths = {
        each[level]: _path(each[level:]) for each in placements for level in range(1, len(each))
    }
    chosen = set()
    for text in wanted:
        found = [unit for unit, path in paths.items() if text in (unit.id, unit.name, path)]
        if not found:
            advice = suggest(text, sorted(unit.name for unit in paths))
            raise Failure(f"no active account is under the unit {text!r}. {advice}")
        if len(found) > 1:
            choices = " or ".join(sorted(paths[unit] for unit in found))
            raise Failure(f"several units are called {text!r}. Give --ou {choices}.")
        chosen.update(found)
    return [each for each in placements if chosen.intersection(each[1:])]


def _path(units: Sequence[Node]) -> str:
    return "/".join(unit.name for unit in reversed(units))
