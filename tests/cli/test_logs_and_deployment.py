"""The commands other than `doctor` that read the deployed function."""

from datetime import UTC, datetime

from tagheir.aws.pacing import Clock
from tagheir_simulator import events
from tests.support.drivers import SWEEP
from tests.support.moto_account import PARAMETER, client


def test_a_plan_uses_the_deployed_functions_parameter(moto, cli, deployed):
    deployed.environment["TAGHEIR_POLICY_PARAMETER"] = "/other"
    client("ssm").put_parameter(Name="/other", Value="defaults: {From: other}", Type="String")
    moto.launch()
    assert '"other"' in cli("plan").stdout
    assert "No changes" in cli("plan", "--parameter", PARAMETER).stdout


def test_logs_are_readable_and_narrow_to_one_resource(moto, cli, deployed):
    instance, volume, interface = moto.launch(tags={"Team": "[red]web\x9b"})
    deployed.handle(events.state_change(instance))
    deployed.log("REPORT RequestId: 2 Duration: 300000 ms Status: timeout")
    output = cli("logs").stdout
    assert f"Tagged {interface}" in output
    assert f'    + Team = "[red]web\\x9b"  from parent {instance}' in output
    assert "Status: timeout" in output
    assert "START" not in output
    assert "_aws" not in output
    (line,) = cli.json("logs", volume)["lines"]
    assert line["line"]["resource_id"] == volume
    cli("logs", 'x" "y', expect=2)
    cli("logs", "--since", "yesterday", expect=2)


def test_follow_prints_each_line_once_until_interrupted(cli, deployed, monkeypatch):
    pending = ["third", "second"]

    def sleep(clock, seconds):
        if not pending:
            raise KeyboardInterrupt
        deployed.log({"level": "INFO", "message": pending.pop()})

    deployed.log({"level": "INFO", "message": "first"})
    monkeypatch.setattr(Clock, "sleep", sleep)
    lines = cli("logs", "--follow").stdout.splitlines()
    assert [line.split()[-1] for line in lines] == ["first", "second", "third"]


def test_plan_and_explain_say_what_the_function_leaves_for_backfill(moto, cli, deployed):
    old, new = (moto.launch(tags={"Team": "web"}) for _ in range(2))
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    moto.backend.get_instance(old[0]).launch_time = long_ago
    volume = moto.backend.volumes[old[1]]
    volume.create_time = volume.attachment.attach_time = long_ago
    left = {r["id"] for r in cli.json("plan")["resources"] if r["left_for_backfill"]}
    assert "will leave 1 of them alone" in cli("plan").stdout
    assert "`backfill: true`" in cli("explain", old[1]).stdout
    assert cli.json("explain", new[1])["left_for_backfill"] is False
    moto.drain(SWEEP)
    assert left == {name for name in (*old, *new) if not moto.tags(name)} == {old[1]}
    moto.set_policy("backfill: true")
    assert "will leave" not in cli("plan").stdout
