"""The live accounts and Regions that the flags name."""

from dataclasses import replace
from threading import Lock

import click

from tagheir.aws.calls import Call
from tagheir.aws.errors import AwsError
from tagheir.aws.organizations import Organization
from tagheir.model import Owner
from tagheir_cli.accounts import fleet
from tagheir_cli.accounts.account import Choices
from tagheir_cli.accounts.fleet import Fleet
from tagheir_cli.accounts.live import LiveAccount, Visit
from tagheir_cli.accounts.places import ALL, Place, accounts_of, check_flags
from tagheir_cli.accounts.sessions import ASSUME_ROLE, Sessions
from tagheir_cli.basics.errors import is_about_credentials
from tagheir_cli.basics.flags import Narrowing

DEFAULT_ROLE = "OrganizationAccountAccessRole"


def live_fleet(choices: Choices, only: Narrowing) -> Fleet[LiveAccount]:
    home, spread = LiveAccount(choices), choices.common.spread
    if not spread:
        return Fleet(home)
    check_flags(spread)
    if only.ids or choices.common.function:
        raise click.UsageError(
            "ids and --function name things in one account and Region, so they do not go with "
            "--accounts, --ou or --regions."
        )
    visitor = _Visitor(home)
    many = Fleet(home, visitor.visit, cause_of=visitor.cause_of)
    accounts = accounts_of(spread, home.aws.account, visitor.organization)
    if spread.regions == (ALL,):
        # Each account has opted into Regions of its own.
        everywhere = [replace(account, region=ALL) for account in accounts]
        regions = list(many.each("Listing Regions", _enabled_regions, everywhere))
    else:
        regions = [(account, list(spread.regions or [home.aws.region])) for account in accounts]
    many.places = [replace(account, region=name) for account, names in regions for name in names]
    return many


def _enabled_regions(account: LiveAccount, place: Place) -> list[str]:
    listed = account.aws.items(Call("ec2", "DescribeRegions"), "Regions")
    return sorted(region["RegionName"] for region in listed)


class _Visitor:
    """Reaches other accounts from the caller's own. Safe to use from several threads."""

    def __init__(self, home: LiveAccount) -> None:
        self._home, common = home, home.choices.common
        self._role = common.spread.role or DEFAULT_ROLE
        self._sessions = Sessions(home.aws, self._role, common.profile, fleet.WORKERS)
        self.organization, self._lock = Organization(home.aws), Lock()
        self._administrator = None
        if not home.choices.policy and home.installation.publisher and home.stored.policy:
            # Its policy is read now, and so only once, for the threads to share.
            self._administrator, _ = home, home.policy

    def visit(self, place: Place) -> LiveAccount:
        region = self._home.aws.region if place.region == ALL else place.region
        aws = self._sessions.open(place.account, region)
        visit = Visit(aws, lambda: self._owners_of(place.account), self._administrator)
        return LiveAccount(self._home.choices, visit)

    def _owners_of(self, account: str) -> list[Owner]:
        # One at a time, as Organizations' limits are the whole organization's.
        with self._lock:
            return self.organization.owners_of(account)

    def cause_of(self, error: Exception) -> str | None:
        if not isinstance(error, AwsError) or error.retryable:
            return None
        if error.action != ASSUME_ROLE.action and is_about_credentials(error):
            return f"AWS refused the credentials ({error.code}). Is the Region enabled there?"
        if error.action == ASSUME_ROLE.action and not is_about_credentials(error):
            return (
                f"cannot assume the role {self._role} ({error.code}). Check that the account has "
                "it, that it trusts yours, and that you may assume it; or pass --role."
            )
        return None
