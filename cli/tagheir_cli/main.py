"""The commands and their flags. Each imports its implementation only when it runs."""

import sys
from typing import Any

import click

from tagheir_cli import options
from tagheir_cli.options import Common, Narrowing, PolicyChoice, Writing


class _Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            from tagheir_cli.errors import explained

            raise explained(error) from error


def _common(*more_formats: str) -> Common:
    common = click.get_current_context().find_root().ensure_object(Common)
    if common.output not in ("text", "json", *more_formats):
        commands = "`plan` has" if common.output == "markdown" else "`report` and `cost` have"
        raise click.UsageError(f"only {commands} --output {common.output}. Use text or json.")
    if common.spread.role and not common.spread:
        raise click.UsageError("--role goes with --accounts or --ou.")
    return common


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tagheir")
@options.account
@options.output("csv", "html", "markdown")
def main() -> None:
    """Give EC2 resources their owners' tags: see before you write, ask why, take it back.

    Exit codes: 0 done, 1 an error or a partial failure, 2 usage, 3 `plan --check` found changes,
    or `report --fail-under` too little coverage.
    """


@main.command()
@options.selection
@options.policy_choice
@options.from_export
@click.option("--against", metavar="FILE", help="Show only what differs from this older policy.")
@click.option("--check", is_flag=True, help="Exit with 3 if there are changes.")
@options.show_all
@options.spread
@options.account
@options.output("markdown")
def plan(
    file: str | None,
    cluster_access: str | None,
    export: str | None,
    against: str | None,
    check: bool,
    show_all: bool,
    **only: Any,
) -> None:
    """Show what would change, old resources included. Writes nothing."""
    from tagheir_cli.commands.plan import run

    choice = PolicyChoice(file, cluster_access, export)
    sys.exit(run(_common("markdown"), choice, Narrowing(**only), check, show_all, against))


@main.command()
@options.selection
@options.policy_choice
@options.yes
@options.show_all
@click.option("--journal", metavar="FILE", help="Keep this run's journal here.")
@options.spread
@options.account
@options.output()
def apply(
    file: str | None,
    cluster_access: str | None,
    yes: bool,
    show_all: bool,
    journal: str | None,
    **only: Any,
) -> None:
    """Show the plan, ask, and write it against fresh tags."""
    from tagheir_cli.commands.apply import run

    choice, how = PolicyChoice(file, cluster_access), Writing(yes, show_all, journal)
    sys.exit(run(_common(), choice, Narrowing(**only), how))


@main.command()
@click.argument("resource_id", metavar="ID")
@options.policy_choice
@options.from_export
@options.account
@options.output()
def explain(
    resource_id: str, file: str | None, cluster_access: str | None, export: str | None
) -> None:
    """Show a resource's owners, and why each key has its value."""
    from tagheir_cli.commands.explain import run

    sys.exit(run(_common(), PolicyChoice(file, cluster_access, export), resource_id))


@main.command()
@click.argument("file")
@options.cluster_access
@options.spread
@options.account
@options.output()
def export(file: str, cluster_access: str | None) -> None:
    """Save what the planner reads, for --from to use without credentials."""
    from tagheir_cli.commands.export import run

    sys.exit(run(_common(), PolicyChoice(cluster_access=cluster_access), file))


@main.command()
@options.selection
@click.option("--key", "keys", multiple=True, metavar="KEY", help="Only this key. Repeatable.")
@click.option("--withheld", is_flag=True, help="Only copies of tags that make other tools act.")
@click.option("--journal", metavar="FILE", help="Restore exactly what this journal's run changed.")
@click.option("--new-journal", metavar="FILE", help="Keep this run's own journal here.")
@options.policy_file
@options.yes
@options.show_all
@options.spread
@options.account
@options.output()
def undo(
    keys: tuple[str, ...],
    withheld: bool,
    journal: str | None,
    new_journal: str | None,
    file: str | None,
    yes: bool,
    show_all: bool,
    **only: Any,
) -> None:
    """Remove the tags that tagheir wrote, or take back one run."""
    from tagheir_cli.commands.undo import What, run

    what, how = What(keys, withheld, journal), Writing(yes, show_all, new_journal)
    sys.exit(run(_common(), PolicyChoice(file), Narrowing(**only), what, how))


@main.command()
@options.selection
@options.policy_choice
@click.option(
    "--key", "keys", multiple=True, metavar="KEY", help="Measure this key, not `required`."
)
@click.option("--by", metavar="KEY", help="Also group by this tag's value.")
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit with 3 if coverage is lower now.",
)
@options.from_export
@options.spread
@options.account
@options.output("csv", "html")
def report(
    keys: tuple[str, ...],
    by: str | None,
    fail_under: float | None,
    file: str | None,
    cluster_access: str | None,
    export: str | None,
    **only: Any,
) -> None:
    """Show coverage of the required keys, now and after the plan."""
    from tagheir_cli.commands.report import run

    choice = PolicyChoice(file, cluster_access, export)
    sys.exit(run(_common("csv", "html"), choice, Narrowing(**only), keys, by, fail_under))


@main.command()
@click.argument("bills", nargs=-1, required=True, metavar="BILL...")
@click.option(
    "--key", "keys", multiple=True, metavar="KEY", help="Measure this key, not `required`."
)
@click.option("--month", metavar="YYYY-MM", help="The month to read; by default the latest.")
@click.option(
    "--basis",
    type=click.Choice(("amortized", "billed")),
    default="amortized",
    show_default=True,
    help="Amortized cost spreads commitments over the hours that used them.",
)
@click.option("--plan", is_flag=True, help="Read the account, and say what the plan would recover.")
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Exit with 3 if less of the cost is allocated.",
)
@options.policy_choice
@options.from_export
@options.spread
@options.account
@options.output("csv", "html")
def cost(file: str | None, cluster_access: str | None, export: str | None, **question: Any) -> None:
    """Show how much of a bill is unallocated, and what the plan would recover.

    BILL is a CUR or FOCUS export: files, its folder, or an s3:// prefix.
    """
    from tagheir_cli.commands.cost import Question, run

    choice = PolicyChoice(file, cluster_access, export)
    sys.exit(run(_common("csv", "html"), choice, Question(**question)))


@main.command()
@options.spread
@options.account
@options.output()
def doctor() -> None:
    """Check a deployment from the trail to the last sweep."""
    from tagheir_cli.commands.doctor import run

    sys.exit(run(_common()))


@main.command()
@click.argument("about", required=False, metavar="[ID]")
@click.option("--follow", "-f", is_flag=True, help="Keep printing new lines.")
@click.option("--since", default="1h", show_default=True, help="How far back: 10m, 6h, 7d.")
@options.account
@options.output()
def logs(about: str | None, follow: bool, since: str) -> None:
    """Show the function's log, or what it says of one resource or event."""
    from tagheir_cli.commands.logs import run

    run(_common(), about, follow, since)


@main.command()
@click.option("--policy", "file", metavar="FILE", help="Try your own policy.")
@options.output()
def demo(file: str | None) -> None:
    """Run the real handler on a simulated account. Cannot reach AWS."""
    from tagheir_cli.commands.demo import run

    run(_common(), file)


@main.group()
def policy() -> None:
    """Validate, show and publish the policy."""


@policy.command()
@click.argument("file")
@click.option("--strict", is_flag=True, help="Exit with 1 if there is any warning.")
@options.output()
def validate(file: str, strict: bool) -> None:
    """Check a policy file. Needs no credentials."""
    from tagheir_cli.commands.policy_file import validate

    sys.exit(validate(_common(), file, strict))


@policy.command("import")
@click.argument("file", required=False)
@options.account
@options.output()
def import_tag_policy(file: str | None) -> None:
    """Print an Organizations tag policy, by default this account's, as `keys` and `required`."""
    from tagheir_cli.commands.policy_import import run

    run(_common(), file)


@policy.command()
@options.output()
def schema() -> None:
    """Print the policy's JSON Schema, for editors."""
    from tagheir_cli.commands.policy_file import schema

    schema()


@policy.command()
@click.option("--version", type=click.IntRange(1), help="An earlier version; see `history`.")
@click.option("--into", metavar="FOLDER", help="Save it there with its tables, ready to edit.")
@options.account
@options.output()
def show(version: int | None, into: str | None) -> None:
    """Print the policy in SSM."""
    from tagheir_cli.commands.policy_store import show

    show(_common(), version, into)


@policy.command()
@click.argument("file")
@click.option("--advanced", is_flag=True, help="Allow SSM's paid tier, for up to 8,192 characters.")
@options.yes
@options.account
@options.output()
def push(file: str, advanced: bool, yes: bool) -> None:
    """Validate a file, show the difference, ask, and put it in SSM."""
    from tagheir_cli.commands.policy_store import push

    push(_common(), file, advanced, yes)


@policy.command()
@options.account
@options.output()
def history() -> None:
    """List the policy's versions."""
    from tagheir_cli.commands.policy_store import history

    history(_common())
