from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from tagheir.aws.errors import AwsError
from tagheir_cli.accounts.fleet import Fleet
from tagheir_cli.accounts.live import LiveAccount
from tagheir_cli.accounts.places import Place
from tagheir_cli.basics import terminal
from tagheir_cli.basics.errors import is_about_credentials, remedy_for
from tagheir_cli.basics.flags import Common, PolicyChoice
from tagheir_cli.basics.terminal import text
from tagheir_cli.commands.opening import open_live_fleet
from tagheir_cli.doctor import account_checks, organization_checks
from tagheir_cli.doctor.deployment_checks import DeploymentChecks
from tagheir_cli.doctor.finding import Check, Finding

Findings = Mapping[str, Finding]


def run(common: Common) -> int:
    fleet, aloud = open_live_fleet(common, PolicyChoice()), common.output == "text"
    home, is_administrator = fleet.home, bool(fleet.home.installation.publisher)
    if fleet.is_of_many and not is_administrator:
        terminal.note(
            "No StackSet was checked. For that, run this in the administrator's first Region."
        )
    own = () if fleet.is_of_many else _checks(home, may_lack_function=is_administrator)
    checks = chain(_organization_checks(home), own, _billing_checks(home))
    findings = {name: _attempt(name, check, aloud) for name, check in checks}
    others = _in_each_place(fleet) if fleet.is_of_many else {}
    healthy = all(map(_is_healthy, (findings, *others.values())))
    for place, found in others.items() if aloud else ():
        _show_in_one_line(str(place), found)
    if not aloud:
        places = [{**p.as_json, "ou": p.unit, **_as_json(found)} for p, found in others.items()]
        more = {"places": places, **fleet.as_json()} if fleet.is_of_many else {}
        terminal.show_json({**_as_json(findings), "ok": healthy, **more})
    return 0 if healthy else 1


def _in_each_place(fleet: Fleet[LiveAccount]) -> dict[Place, Findings]:
    def examine(account: LiveAccount, _: Place) -> Findings:
        return {name: _attempt(name, check, aloud=False) for name, check in _checks(account)}

    # Small enough to keep: a dozen sentences each.
    found = dict(fleet.each("Checking", examine))
    for each in fleet.failures:
        found[each.place] = {"access": Finding("it could not be checked", each.cause)}
    return {place: found[place] for place in sorted(found, key=str)}


def _organization_checks(account: LiveAccount) -> Iterator[tuple[str, Check]]:
    if publisher := account.installation.publisher:
        aws = account.aws
        yield "stack set", lambda: organization_checks.check_stack_set(aws, publisher)
        yield (
            "published",
            lambda: organization_checks.check_published(aws, publisher, account.stored),
        )


def _checks(account: LiveAccount, may_lack_function: bool = False) -> Iterator[tuple[str, Check]]:
    """An administrator account need not tag its own resources, and so `may_lack_function`."""
    aws, deployment = account.aws, account.installation.deployment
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
    yield "policy", lambda: account_checks.check_policy(account.stored)
    if deployment or not may_lack_function:
        yield "trail", lambda: account_checks.check_trail(aws)
        yield "selectors", lambda: account_checks.check_selectors(aws, account.stored.policy)
    if deployment and deployment.settings.resources:
        yield (
            "role",
            lambda: account_checks.check_role(deployment.settings, account.stored.policy),
        )
    if deployment:
        yield from DeploymentChecks(aws, deployment).all()


def _billing_checks(account: LiveAccount) -> Iterator[tuple[str, Check]]:
    # If the policy cannot be read, its own check says so.
    with suppress(AwsError):
        if (policy := account.stored.policy) and (keys := policy.required):
            yield (
                "cost allocation tags",
                lambda: account_checks.check_cost_allocation(account.aws, keys),
            )


def _attempt(name: str, check: Check, aloud: bool) -> Finding:
    """A check that cannot be made fails, and the others go on."""
    try:
        finding = check()
    except AwsError as error:
        if is_about_credentials(error):
            raise
        finding = Finding(f"could not be checked: {error}", remedy_for(error))
    if aloud:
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
