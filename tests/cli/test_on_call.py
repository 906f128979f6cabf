"""From an alarm to its fix, and taking back what the function wrote."""

import copy
import json
import re
import shlex
import time

import pytest

from tagheir.aws.pacing import Clock
from tagheir.function import telemetry
from tagheir.tags.marker import MARKER_KEY, written_by_us
from tagheir_blueprint.monitoring import alarms
from tagheir_simulator import events
from tests.release.observe import SAMPLES
from tests.support.deployed import GROUP
from tests.support.drivers import SWEEP
from tests.support.moto_account import client

BAD = "enforce: [Team]\nprune: true\nrules: [{tags: {Team: wrong, Owner: nobody}}]"


@pytest.fixture
def clock(monkeypatch):
    """Real time, which a wait moves on at once. Calling it waits."""
    waited = [0.0]
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + waited[0])
    monkeypatch.setattr(Clock, "sleep", lambda _, seconds: waited.append(waited.pop() + seconds))
    return lambda seconds: Clock().sleep(seconds)


def every_tag(moto, names):
    return {name: dict(moto.strict.tags_of(name)) for name in names}


@pytest.fixture
def harmed(moto, deployed, clock):
    """Two nodes, and their tags from before the function wrote a bad policy's."""
    names = moto.launch(moto.group("web", {"Team": "web", "Env": "prod"}))
    names += moto.launch(moto.group("db", {"Team": "db"}), bare=True)
    moto.tag(names[1], {"Team": "by hand"})
    deployed.handle(SWEEP)
    before = every_tag(moto, names)
    clock(3600)
    moto.set_policy(BAD)
    deployed.handle(SWEEP)
    assert {moto.tags(name)["Team"] for name in names} == {"wrong"}
    clock(1)
    return before


def test_a_bad_enforced_policy_is_taken_back_to_the_exact_earlier_tags(moto, cli, harmed):
    shown = cli.json("undo", "--since", "30m", "--yes")
    assert every_tag(moto, harmed) == harmed
    assert any("tagheir pause" in warning for warning in shown["warnings"])


@pytest.mark.parametrize(
    ("flags", "restored"),
    [(["--group", "db"], [3, 4, 5]), (["--kind", "volume"], [1, 4]), (["--until", "10m"], [])],
)
def test_it_narrows_like_other_commands(moto, cli, harmed, flags, restored):
    cli("undo", "--since", "30m", "--yes", *flags)
    now = every_tag(moto, harmed)
    assert [n for n, name in enumerate(harmed) if now[name] == harmed[name]] == restored


def test_one_key_is_taken_back_and_a_later_edit_stays(moto, cli, harmed):
    edited, *others = harmed
    moto.tag(edited, {"Team": "later"})
    cli("undo", "--since", "30m", "--key", "Team", "--yes")
    assert [moto.tags(name)["Team"] for name in harmed] == [
        "later",
        *(harmed[name]["Team"] for name in others),
    ]
    cli("undo", "--key", "Owner", "--yes")
    assert [name for name in harmed if "Owner" in moto.tags(name)] == []


def test_a_value_that_somebody_has_repaired_by_hand_stays(moto, cli, harmed):
    interface = list(harmed)[-1]
    moto.tag(interface, {"Team": "db"})
    cli("undo", "--since", "2h", "--yes")
    assert moto.tags(interface) == {"Team": "db"}


def test_a_node_that_was_first_seen_and_moved_in_that_time_moves_again(moto, cli, deployed, clock):
    node = moto.launch(moto.group("web", {"Team": "a"}))
    deployed.handle(SWEEP)
    moto.tag_group("web", {"Team": "b"})
    deployed.handle(SWEEP)
    clock(1)
    cli("undo", "--since", "1h", "--yes")
    assert list(map(moto.tags, node)) == [{"Team": "a"}, {}, {}]
    moto.drain(SWEEP)
    assert list(map(moto.tags, node)) == [{"Team": "b"}] * 3


def test_a_write_that_was_denied_is_not_taken_back(moto, cli, deployed, web, clock):
    moto.strict.fail("CreateTags", "UnauthorizedOperation")
    deployed.handle(SWEEP)
    moto.strict.failures.pop()
    cli("apply", "--yes")
    clock(1)
    assert cli.json("undo", "--since", "1h", "--yes")["written"] == []


def test_undoing_one_key_does_not_forget_which_values_are_a_persons(moto, cli):
    node = moto.launch(moto.group("web", {"Team": "a"}), bare=True, tags={"Team": "mine"})
    moto.set_policy("defaults: {Env: x}")
    moto.drain(SWEEP)
    cli("undo", "--key", "Env", "--yes")
    for team in ("mine", "b"):
        moto.tag_group("web", {"Team": team})
        moto.drain(SWEEP)
    assert moto.tags(node[0])["Team"] == "mine"


def test_the_gate_keeps_the_own_tags_of_an_instance_that_only_has_a_template(moto, cli, tmp_path):
    moto.launch(template=moto.template("t", instance={"Env": "prod"}), tags={"Team": "web"})
    moto.drain(SWEEP)
    (old := tmp_path / "old.yaml").write_text("required: [Team]")
    new = cli.file("required: [Team]\ninherit: {include: [Teem]}")
    cli("report", "--no-worse-than", str(old), "--policy", new, expect=3)


def test_the_log_of_an_earlier_release_is_taken_back_and_each_value_keeps_its_author(
    moto, cli, deployed, clock
):
    text = (SAMPLES / "log.json").read_text()
    for name, tags in json.loads(text)["after"].items():
        volume = moto.ec2.create_volume(Size=1, AvailabilityZone="eu-west-1a")["VolumeId"]
        moto.tag(volume, tags)
        text = text.replace(name, volume)
    deployed.log(*(sample := json.loads(text))["lines"])
    clock(1)
    cli("undo", "--since", "1h", "--yes")
    for name, now in every_tag(moto, sample["before"]).items():
        before = sample["before"][name]
        assert now | {MARKER_KEY: ""} == before | {MARKER_KEY: ""}
        assert written_by_us(now).keys() == written_by_us(before).keys()


WRITE = {"type": "tagged", "resource_id": "vol-0123456789abcdef0", "request_id": "x", "changes": []}
SUMMARY = {"type": "batch", "request_id": "x", "counts": {"ResourcesTagged": 1}}


@pytest.mark.parametrize(
    "lines",
    [
        ["REPORT RequestId: 1\tDuration: 300000.00 ms\tStatus: timeout"],
        [SUMMARY],
        [WRITE],
        [WRITE | {"version": telemetry.WRITE_LINE_VERSION + 1}, SUMMARY],
        [WRITE | {"changes": [{"key": "Team"}]}, SUMMARY],
        [],
    ],
    ids=["crash", "lost line", "no summary", "later release", "damaged", "expired"],
)
def test_an_incomplete_log_is_undone_as_far_as_it_goes_and_is_no_success(
    moto, cli, deployed, harmed, clock, lines
):
    client("logs").put_retention_policy(logGroupName=GROUP, retentionInDays=1)
    deployed.log("END", *lines)
    clock(1)
    cli("undo", "--since", "30m" if lines else "2d", "--yes", expect=1)
    assert "wrong" not in {moto.tags(name).get("Team") for name in harmed}


@pytest.mark.parametrize(
    "flags",
    [
        ["--since", "yesterday"],
        ["--since", ""],
        ["--since", "2030-01-31T14:00"],
        ["--since", "1h", "--until", "2h"],
        ["--until", "1h"],
        ["--since", "1h", "--leftovers"],
    ],
)
def test_an_unclear_time_is_refused_before_any_call(moto, cli, flags):
    cli("undo", *flags, "--yes", expect=2)
    assert moto.strict.calls == []


def test_undo_deletes_no_launch_copy_and_gives_back_the_owners_value(moto, cli):
    node = moto.launch(moto.group("web", {"Team": "web", "Env": "prod"}))
    moto.set_policy("rules: [{tags: {Team: rule}}]")
    moto.drain(SWEEP)
    assert moto.tags(node[0]) == {"Team": "rule", "Env": "prod"}
    cli("undo", "--yes")
    assert list(map(moto.tags, node)) == [{"Team": "web", "Env": "prod"}, {}, {}]


def test_a_database_that_was_renamed_is_found(cli, in_memory, beyond, tmp_path):
    in_memory.set_policy("resources: [db-instance]\ndefaults: {Team: x}")
    old, journal = beyond.db_instance("old"), str(tmp_path / "run")
    cli("apply", "--yes", "--journal", journal)
    was, new = copy.deepcopy(in_memory.account.resources[old]), beyond.db_instance("new")
    in_memory.account.resources[new].tags = was.tags
    in_memory.account.resources[new].details["DbiResourceId"] = was.details["DbiResourceId"]
    beyond.db_instance("old", {"Team": "x"})
    cli("undo", "--journal", journal, "--yes")
    assert [in_memory.tags(new), in_memory.tags(old)] == [{}, {"Team": "x"}]


@pytest.mark.parametrize(("policy", "code"), [("version: 2", 0), ("resources: [ecs-task]", 1)])
def test_undo_finds_a_kind_that_only_apply_wrote_and_names_one_it_cannot_read(
    cli, in_memory, beyond, policy, code
):
    in_memory.set_policy(policy)
    group = beyond.log_group("/app")
    cli("apply", "--yes", "--policy", cli.file("resources: [log-group]\ndefaults: {Team: x}"))
    in_memory.strict.fail("ListClusters", "timeout")
    (warning,) = cli.json("undo", "--yes", expect=code)["warnings"]
    assert (in_memory.tags(group), "ecs-task" in warning) == ({}, True)


def test_the_gate_sees_that_a_misspelt_key_would_leave_new_resources_bare(moto, cli, tmp_path):
    moto.launch(moto.group("web", {"Team": "web"}))
    moto.drain(SWEEP)
    (old := tmp_path / "old.yaml").write_text("required: [Team]")
    gate = ("report", "--no-worse-than", str(old), "--policy")
    cli(*gate, cli.file("required: [Team]\ninherit: {include: [Team]}"))
    cli(*gate, new := cli.file("required: [Team]\ninherit: {include: [Teem]}"), expect=3)
    shown = cli.json("plan", "--policy", new, "--against", str(old), "--check", expect=3)
    lost, unmatched = (w for w in shown["warnings"] if "asg web" in w or "Teem" in w)
    assert ('"Team"' in lost, '"Team"' in unmatched) == (True, True)
    assert shown["summary"]["resources_to_change"] == 0


def test_a_plan_names_each_resource_and_its_group(cli, in_memory):
    in_memory.account.groups["web"] = {"Team": "web"}
    node = in_memory.account.launch("web", tags={"Name": "\x1b[2Jshop"}, bare=True)
    shown = [(r["name"], r["group"], r["cluster"]) for r in cli.json("plan")["resources"]]
    assert shown == [("\x1b[2Jshop", "web", None)] * 3
    assert re.search(f'{in_memory.family(node)[1]} .*shop.*"web"', printed := cli("plan").stdout)
    assert "\x1b" not in printed


@pytest.fixture
def live(moto, deployed, clock, monkeypatch):
    """The function takes what is on its queue whenever a command waits."""
    wait, is_running = Clock.sleep, []

    def sleep(self, seconds):
        wait(self, seconds)
        if not is_running:
            is_running.append(True)
            for message in moto.take_queued():
                deployed.handle(message)
            is_running.clear()

    monkeypatch.setattr(Clock, "sleep", sleep)
    return deployed.use()


def fire(name):
    alarm = next(each for each in alarms("f", "q", "d") if each.name == name)
    client("cloudwatch").put_metric_alarm(
        AlarmName=f"stack-{name}",
        AlarmDescription=alarm.description,
        EvaluationPeriods=1,
        ComparisonOperator="GreaterThanThreshold",
    )
    client("cloudwatch").set_alarm_state(
        AlarmName=f"stack-{name}", StateValue="ALARM", StateReason="test"
    )


def brake(moto, deployed, node):
    moto.set_policy("max_rewrites: 1")
    moto.tag_group("shop", {"Team": "b"})
    deployed.handle(events.group_tags_changed("shop"), SWEEP)


def fight(moto, deployed, node):
    for _ in range(3):
        client("ec2").delete_tags(Resources=[node[1]], Tags=[{"Key": "Team"}])
        deployed.handle(SWEEP)


def denial(moto, deployed, node):
    moto.tag_group("shop", {"Team": "b"})
    moto.strict.fail("CreateTags", "UnauthorizedOperation", when=lambda r: "DryRun" not in r)
    deployed.handle(SWEEP)
    moto.strict.failures.pop()


@pytest.mark.parametrize(
    ("alarm", "trouble", "check", "team"),
    [
        ("RewriteBrake", brake, "brake", "b"),
        ("Fights", fight, "fights", "a"),
        ("DeniedWrites", denial, "denied writes", "b"),
    ],
)
def test_doctor_leads_with_the_alarm_and_its_advice_mends_the_cause(
    moto, cli, live, clock, alarm, trouble, check, team
):
    node = moto.launch(moto.group("shop", {"Team": "a"}))
    live.handle(SWEEP)
    trouble(moto, live, node)
    fire(alarm)
    clock(60)
    first, cause, *_ = (c for c in cli.json("doctor", expect=1)["checks"] if c["status"] != "ok")
    assert (first["name"], cause["name"], node[1] in cause["detail"]) == ("alarms", check, True)
    for command in re.findall("`tagheir ((?:apply|sweep).*?)`", cause["remedy"]):
        cli(*shlex.split(command), *["--yes"] * command.startswith("apply"))
    after = {c["name"]: c["status"] for c in cli.json("doctor")["checks"] if c["status"] != "ok"}
    assert (after, moto.tags(node[1])) == ({"alarms": "warn"}, {"Team": team})


def test_sweep_waits_for_its_own_summary_and_logs_shows_one_type(moto, cli, live, clock):
    node = moto.launch(moto.group("shop", {"Team": "a"}), bare=True)
    clock(60)
    live.log({"type": "sweep", "aws_service": "ec2", "started": 1, "message": "An earlier one"})
    (summary,) = cli.json("sweep", "--wait")["summaries"]
    assert (summary["tagged"], moto.tags(node[1])) == (3, {"Team": "a"})
    lines = cli.json("logs", node[1], "--type", "tagged")["lines"]
    assert [line["line"]["resource_id"] for line in lines] == [node[1]]
    cli("logs", "--type", "break", expect=2)


def test_sweep_gives_up_on_a_silent_function_and_refuses_a_stopped_one(moto, cli, deployed, clock):
    cli("sweep", "--wait", expect=1)
    assert moto.take_queued() == [SWEEP]
    moto.set_policy(json.dumps({"mode": "off"}))
    cli("sweep", expect=1)
    assert moto.take_queued() == []


@pytest.mark.parametrize("remedy", ["delete the tag", "enforce the key"])
def test_the_advice_for_a_stale_value_works_on_an_old_instance(cli, in_memory, remedy):
    account = in_memory.account
    account.groups["web"] = {"Team": "a"}
    family = in_memory.family(instance := account.launch("web"))
    account.groups["web"] = {"Team": "b"}
    in_memory.clock.sleep(30 * 24 * 3600)
    account.deployed_at = in_memory.clock.now()
    if remedy == "delete the tag":
        del account.resources[instance].tags["Team"]
    else:
        in_memory.set_policy("enforce: [Team]")
    in_memory.drain(SWEEP)
    assert in_memory.strict.writes == []
    cli("apply", "--group", "web", "--yes")
    assert [in_memory.tags(name) for name in family] == [{"Team": "b"}] * 3
