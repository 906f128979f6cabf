from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from tagheir.aws.errors import AwsError
from tagheir_cli.doctor import account_checks, organization_checks
from tagheir_cli.doctor.deployment_checks import DeploymentChecks
from tagheir_cli.doctor.finding import Check, Finding
from tagheir_cli.errors import is_about_credentials, remedy_for
from tagheir_cli.fleet.fleet import Fleet
from tagheir_cli.options import Common
from tagheir_cli.views import terminal
from tagheir_cli.views.terminal import text
from tagheir_cli.workspace import Workspace

Findings = Mapping[str, Finding]


def run(common: Common) -> int:
    if common.spread:
        return _for_many(Fleet(common))
    workspace = Workspace(common)
    checks = (
        *_organization_checks(workspace),
        *_checks(workspace, may_lack_function=bool(workspace.publisher)),
    )
    findings = {name: _attempt_aloud(name, check, common.output) for name, check in checks}
    if common.output == "json":
        terminal.show_json(_as_json(findings))
    return 0 if _is_healthy(findings) else 1


def _for_many(fleet: Fleet) -> int:
    home, output = fleet.home, fleet.home.common.output
    if not home.publisher:
        terminal.note(
            "No StackSet was checked. For that, run this in the administrator's first Region."
        )
    shared = {
        name: _attempt_aloud(name, check, output)
        for name, check in (*_organization_checks(home), *_billing_checks(home))
    }

    def examine(workspace: Workspace, _: object) -> Findings:
        return {name: _attempt(check) for name, check in _checks(workspace, with_billing=False)}

    # Small enough to keep: a dozen sentences each.
    found = dict(fleet.each("Checking", examine))
    found |= {
        each.place: {"access": Finding("it could not be checked", each.cause)}
        for each in fleet.failures
    }
    places = sorted(found, key=lambda place: (place.account, place.region))
    healthy = all(map(_is_healthy, (shared, *found.values())))
    if output == "json":
        each = [{**place.as_json, "ou": place.unit, **_as_json(found[place])} for place in places]
        terminal.show_json({**_as_json(shared), "ok": healthy, "places": each, **fleet.as_json()})
    else:
        for place in places:
            _show_in_one_line(str(place), found[place])
    return 0 if healthy else 1


def _organization_checks(workspace: Workspace) -> Iterator[tuple[str, Check]]:
    if publisher := workspace.publisher:
        aws = workspace.aws
        yield "stack set", lambda: organization_checks.check_stack_set(aws, publisher)
        yield (
            "published",
            lambda: organization_checks.check_published(aws, publisher, workspace.stored),
        )


def _checks(
    workspace: Workspace, may_lack_function: bool = False, with_billing: bool = True
) -> Iterator[tuple[str, Check]]:
    """An administrator account need not tag its own resources, and so `may_lack_function`."""
    aws, deployment = workspace.aws, workspace.deployment
    if deployment:
        remark = (
            f" is read-only, so {account_checks.NOTHING_IS_WRITTEN}"
            if deployment.settings.read_only
            else ""
        )
        yield "function", lambda: Finding(deployment.function + remark)
    elif not may_lack_function:
        yield (
            "function",
            lambda: Finding(
                f"none in {aws.region}", "Run `cdk deploy`, or check --region and --profile."
            ),
        )
    yield "policy", lambda: account_checks.check_policy(workspace.stored)
    if deployment or not may_lack_function:
        yield "trail", lambda: account_checks.check_trail(aws)
        yield "selectors", lambda: account_checks.check_selectors(aws, workspace.stored.policy)
    yield from _billing_checks(workspace) if with_billing else ()
    if deployment and deployment.settings.resources:
        yield (
            "role",
            lambda: account_checks.check_role(deployment.settings, workspace.stored.policy),
        )
    if deployment:
        yield from DeploymentChecks(aws, deployment).all()


def _billing_checks(workspace: Workspace) -> Iterator[tuple[str, Check]]:
    # If the policy cannot be read, its own check says so.
    with suppress(AwsError):
        if (policy := workspace.stored.policy) and (keys := policy.required):
            yield (
                "cost allocation tags",
                lambda: account_checks.check_cost_allocation(workspace.aws, keys),
            )


def _attempt(check: Check) -> Finding:
    """A check that cannot be made fails, and the others go on."""
    try:
        return check()
    except AwsError as error:
        if is_about_credentials(error):
            raise
        return Finding(f"could not be checked: {error}", remedy_for(error))


def _attempt_aloud(name: str, check: Check, output: str) -> Finding:
    finding = _attempt(check)
    if output == "text":
        terminal.show(text(_verdict({name: finding}), (f"{name}: ", "bold"), finding.detail))
        for advice in filter(None, (finding.remedy, *finding.warnings)):
            terminal.show(text((f"     {advice}", "yellow")))
    return finding


def _show_in_one_line(place: str, findings: Findings) -> None:
    failed = [
        f"{name}: {f.detail.rstrip('.')}. {f.remedy}" for name, f in findings.items() if f.remedy
    ]
    warnings = [warning for finding in findings.values() for warning in finding.warnings]
    idle = [f.detail for f in findings.values() if account_checks.NOTHING_IS_WRITTEN in f.detail]
    remark = " ".join(failed or [*idle, *warnings]) or f"all {len(findings)} checks pass"
    terminal.show(text(_verdict(findings), (f"{place}: ", "bold"), remark))


def _verdict(findings: Findings) -> tuple[str, str]:
    if not _is_healthy(findings):
        return "FAIL ", "bold red"
    return ("warn ", "yellow") if any(f.warnings for f in findings.values()) else ("ok   ", "green")


def _is_healthy(findings: Findings) -> bool:
    return not any(finding.remedy for finding in findings.values())


def _as_json(findings: Findings) -> dict[str, Any]:
    checks = [
        {"name": name, "ok": not found.remedy, "detail": found.detail, "remedy": found.remedy}
        for name, found in findings.items()
    ]
    warnings = [warning for found in findings.values() for warning in found.warnings]
    return {"ok": _is_healthy(findings), "checks": checks, "warnings": warnings}
