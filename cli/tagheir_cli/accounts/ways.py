"""How to tell a user to deploy, in the words of the tool that they deployed with."""

import json
import shlex

from tagheir.settings import Way

NOT_DEPLOYED = (
    "Deploy it with the CDK, Terraform or CloudFormation, or check --region and --profile."
)
NOT_REACHED = (
    "If the rollout should reach it, follow the check `reach`. Otherwise add its unit to "
    "`targets`, or its Region to `regions`."
)

_DEPLOY = {
    Way.CDK: "`cdk deploy`",
    Way.ORGANIZATION: "`cdk deploy --all` in the administrator account",
    Way.CLOUDFORMATION: "`tagheir bundle --for cloudformation`, and deploy the template",
    Way.TERRAFORM: "`terraform apply`",
}
# CloudFormation compares a template with the last one, and so overlooks a change made by hand.
_REPAIR = {
    Way.CDK: "Run `cdk deploy --revert-drift`, with the same options as before.",
    Way.ORGANIZATION: "A rollout overlooks changes made by hand. Detect drift on this account's "
    "stack, and put back what it lists.",
    Way.CLOUDFORMATION: "Deploy the template by a change set in the mode REVERT_DRIFT.",
    Way.TERRAFORM: "Run `terraform apply`.",
}


def to_repair(way: Way) -> str:
    """For something that has been changed or deleted since the deploy."""
    return _REPAIR[way]


def to_upgrade(way: Way) -> str:
    first = "`tagheir bundle --for terraform` again, and " if way is Way.TERRAFORM else ""
    return f"With this release, run {first}{_DEPLOY[way]}."


def to_set(way: Way, option: str, value: bool | int | list[str]) -> str:
    written = json.dumps(value, ensure_ascii=False)
    if way is Way.TERRAFORM:
        return f"Set `{option} = {written}` in the module, and run {_DEPLOY[way]}."
    written = ",".join(value) if isinstance(value, list) else written
    return f"Add `-c {shlex.quote(f'{option}={written}')}` to your options, and run {_DEPLOY[way]}."
