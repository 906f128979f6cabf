"""What a command's flags say, as plain values."""

from dataclasses import dataclass, field


@dataclass
class Spread:
    """The flags that take a command to many accounts and Regions."""

    accounts: tuple[str, ...] = ()
    ou: tuple[str, ...] = ()
    regions: tuple[str, ...] = ()
    role: str | None = None

    def __bool__(self) -> bool:
        return bool(self.accounts or self.ou or self.regions)


@dataclass
class Common:
    """As with the AWS CLI, these may come before or after the command."""

    profile: str | None = None
    region: str | None = None
    output: str = "text"
    parameter: str | None = None
    function: str | None = None
    spread: Spread = field(default_factory=Spread)


@dataclass(frozen=True)
class Narrowing:
    """The ids and flags that narrow a command to some resources."""

    ids: tuple[str, ...] = ()
    kind: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    cluster: tuple[str, ...] = ()


EVERYTHING = Narrowing()


@dataclass(frozen=True)
class PolicyChoice:
    file: str | None = None
    cluster_access: str | None = None
    # An export, or a folder of them, to plan from in place of the account.
    export: str | None = None
    terraform_states: tuple[str, ...] = ()
    finds_creators: bool = False


@dataclass(frozen=True)
class Writing:
    """The flags of a command that writes tags."""

    yes: bool = False
    show_all: bool = False
    # Where to keep this run's journal.
    journal: str | None = None
