from collections.abc import Iterator
from contextlib import suppress

from tagheir.aws.errors import AwsError
from tagheir_cli.doctor import account_checks
from tagheir_cli.doctor.deployment_checks import DeploymentChecks
from tagheir_cli.doctor.finding import Check, Finding
from tagheir_cli.errors import is_about_credentials, remedy_for
from tagheir_cli.options import Common
from tagheir_cli.views import terminal
from tagheir_cli.views.terminal import text
from tagheir_cli.workspace import Workspace


def run(common: Common) -> int:
    findings = {}
    for name, check in _checks(Workspace(common)):
        findings[name] = finding = _attempt(check)
        if common.output == "text":
            verdict = ("FAIL ", "bold red") if finding.remedy else ("ok   ", "green")
            if finding.warnings and not finding.remedy:
                verdict = ("warn ", "yellow")
            terminal.show(text(verdict, (f"{name}: ", "bold"), finding.detail))
            for advice in filter(None, (finding.remedy, *finding.warnings)):
                terminal.show(text((f"     {advice}", "yellow")))
    healthy = not any(finding.remedy for finding in findings.values())
    if common.output == "json":
        checks = [
            {"name": name, "ok": not found.remedy, "detail": found.detail, "remedy": found.remedy}
            for name, found in findings.items()
        ]
        warnings = [warning for found in findings.values() for warning in found.warnings]
        terminal.show_json({"ok": healthy, "checks": checks, "warnings": warnings})
    return 0 if healthy else 1


def _checks(workspace: Workspace) -> Iterator[tuple[str, Check]]:
    aws, deployment = workspace.aws, workspace.deployment
    if deployment is None:
        found = Finding(
            f"none in {aws.region}", "Run `cdk deploy`, or check --region and --profile."
        )
    else:
        remark = " is read-only, so NOTHING IS WRITTEN" if deployment.settings.read_only else ""
        found = Finding(deployment.function + remark)
    yield "function", lambda: found
    yield "policy", lambda: account_checks.check_policy(workspace.stored)
    yield "trail", lambda: account_checks.check_trail(aws)
    yield "selectors", lambda: account_checks.check_selectors(aws, workspace.stored.policy)
    if required := _required(workspace):
        yield "cost allocation tags", lambda: account_checks.check_cost_allocation(aws, required)
    if deployment and deployment.settings.resources:
        yield (
            "role",
            lambda: account_checks.check_role(deployment.settings, workspace.stored.policy),
        )
    if deployment:
        yield from DeploymentChecks(aws, deployment).all()


def _required(workspace: Workspace) -> tuple[str, ...]:
    """If the policy cannot be read, its own check has said so."""
    with suppress(AwsError):
        return workspace.stored.policy.required if workspace.stored.policy else ()
    return ()


def _attempt(check: Check) -> Finding:
    """A check that cannot be made fails, and the others go on."""
    try:
        return check()
    except AwsError as error:
        if is_about_credentials(error):
            raise
        return Finding(f"could not be checked: {error}", remedy_for(error))
