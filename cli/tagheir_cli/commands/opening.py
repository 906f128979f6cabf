"""From a command's flags to the accounts that it works on."""

import gc

from tagheir_cli.accounts.account import Account, Choices
from tagheir_cli.accounts.exported_fleet import exported_fleet
from tagheir_cli.accounts.fleet import Fleet
from tagheir_cli.accounts.live import LiveAccount
from tagheir_cli.accounts.live_fleet import live_fleet
from tagheir_cli.basics.flags import EVERYTHING, Common, Narrowing, PolicyChoice
from tagheir_cli.policies.files import load


def open_fleet(
    common: Common, choice: PolicyChoice, only: Narrowing = EVERYTHING
) -> Fleet[Account]:
    """For a command that only reads, and so can work from exports."""
    # A large account or bill becomes millions of objects that live to the end. By default Python
    # would search them for garbage again and again, which takes a tenth of the run.
    gc.set_threshold(100_000)
    if choice.export:
        return exported_fleet(_choices(common, choice), choice.export, only)
    return open_live_fleet(common, choice, only)


def open_live_fleet(
    common: Common, choice: PolicyChoice, only: Narrowing = EVERYTHING
) -> Fleet[LiveAccount]:
    return live_fleet(_choices(common, choice), only)


def own_account(common: Common) -> LiveAccount:
    return LiveAccount(Choices(common))


def _choices(common: Common, choice: PolicyChoice) -> Choices:
    # A bad file is reported before any call is made.
    return Choices(common, load(choice.file).policy if choice.file else None, choice.cluster_access)
