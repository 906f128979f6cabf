"""The flags of `bundle` and `role`, which work offline and before anything is deployed."""

import click

from tagheir_cli.commands import options
from tagheir_cli.commands.group import examples


@click.command(
    epilog=examples(
        "bundle tagheir --for terraform", "bundle out --for cloudformation -c read_only=true"
    )
)
@click.argument("folder", metavar="DIR")
@click.option(
    "--for",
    "tool",
    required=True,
    type=click.Choice(("terraform", "cloudformation")),
    help="A module, which also serves OpenTofu, or a template.",
)
@click.option(
    "--context",
    "-c",
    multiple=True,
    metavar="NAME=VALUE",
    help="For a template: one of the stack's options. Repeatable.",
)
@options.output()
def bundle(folder: str, tool: str, context: tuple[str, ...]) -> None:
    """Write a Terraform module or a CloudFormation template."""
    from tagheir_cli.commands.bundle import run

    run(options.common(), folder, tool, context)


@click.command(epilog=examples("role --writable-keys Team,CostCenter", "role --reader"))
@click.option("--resources", metavar="KINDS", help="Only these kinds, comma-separated.")
@click.option("--writable-keys", metavar="KEYS", help="Only these keys, comma-separated.")
@click.option("--read-only", is_flag=True, help="With no right to write a tag.")
@click.option("--reader", is_flag=True, help="What this command needs in order to read an account.")
@click.option("--account", metavar="ID", help="Put this in place of ACCOUNT.")
@options.region_and_parameter
def role(
    resources: str | None,
    writable_keys: str | None,
    read_only: bool,
    reader: bool,
    account: str | None,
) -> None:
    """Print the function's IAM policy. Makes no call."""
    from tagheir_cli.commands.role import Question, run

    run(options.common(), Question(resources, writable_keys, read_only, reader, account))
