"""The command, on tasks, databases and log groups."""

import csv
import json

from tagheir_simulator.beyond_ec2 import BeyondEc2
from tests.support.bills import Charge, write_bill
from tests.support.drivers import SWEEP

EVERY = "version: 2\nresources: [ecs-task, db-cluster, db-instance, log-group, network-interface]\n"
EVERY += "backfill: true\nrequired: [Team]\n"


def test_each_fix_names_the_source_and_following_it_works(cli, in_memory, beyond):
    in_memory.set_policy(EVERY)
    service, function = (
        beyond.owner("ecs", "service/main/web"),
        beyond.owner("lambda", "function:f"),
    )
    beyond.task(service="web"), beyond.task(definition="job:3"), beyond.log_group("/aws/lambda/f")
    cluster = beyond.db_cluster("orders")
    beyond.db_instance("writer", cluster="orders")
    fixes = {tuple(fix["target"].values()): fix for fix in cli.json("report")["fixes"]}
    targets = {
        ("ecs-service", "main/web"): service,
        ("task-definition", "job:3"): in_memory.account.owners[
            beyond.arn("ecs", "task-definition/job:3")
        ].tags,
        ("function", "f"): function,
        ("db-cluster", cluster): in_memory.account.resources[cluster].tags,
    }
    assert fixes.keys() == targets.keys()
    assert 'propagate_tags = "SERVICE"' in fixes["ecs-service", "main/web"]["how"]
    for tags in targets.values():
        tags["Team"] = "shop"
    in_memory.drain(SWEEP)
    assert cli.json("report", "--fail-under", "100")["fixes"] == []


def test_explain_and_an_export_show_an_interfaces_task_and_service(
    cli, in_memory, beyond, tmp_path
):
    beyond.owner("ecs", "service/main/web", {"Team": "shop"})
    interface = in_memory.family(beyond.task(service="web"))[1]
    cli("export", file := str(tmp_path / "export"))
    assert "from ecs-service main/web" in cli("explain", interface, "--from", file).stdout
    assert "No changes" in cli("plan", "--from", file, "--policy", cli.file("version: 2")).stdout


def test_a_journal_leaves_a_later_database_of_the_same_name_alone(cli, in_memory, beyond, tmp_path):
    arn, journal = beyond.db_instance("orders"), str(tmp_path / "journal")
    cli("apply", "--yes", "--policy", cli.file(EVERY + "defaults: {A: a}"), "--journal", journal)
    beyond.db_instance("orders", restored := dict(in_memory.strict.tags_of(arn)))
    cli("undo", "--yes", "--journal", journal)
    assert in_memory.strict.tags_of(arn) == restored != {}


def test_auroras_storage_is_found_under_its_resource_id(cli, in_memory, beyond, tmp_path):
    in_memory.set_policy(EVERY)
    arn = beyond.db_cluster("orders")
    beyond.db_instance("writer", {"Team": "shop"}, cluster="orders")
    lasting = in_memory.account.resources[arn].details["DbClusterResourceId"]
    names = (lasting.lower(), "Orders")
    write_bill(
        bill := tmp_path / "bill.csv", [Charge(arn.replace("orders", n), "7") for n in names]
    )
    lines = cli("cost", str(bill), "--plan", "--output", "csv").stdout.splitlines()
    assert [row["status"] for row in csv.DictReader(lines)] == ["recoverable"] * 2


def test_plan_warns_of_a_second_backup_and_of_a_schedule(cli, in_memory, beyond):
    in_memory.set_policy(f"{EVERY}\ninherit: {{include: [Backup, Schedule]}}")
    tags = {"Backup": "daily", "Schedule": "office"}
    beyond.db_instance("orders", tags), beyond.db_instance("copy", source="orders")
    beyond.db_cluster("aurora", {"Backup": "daily"}), beyond.db_instance("r", cluster="aurora")
    test = {"ConditionKey": "Backup", "ConditionValue": "daily"}
    answers = {
        "ListBackupPlans": {"BackupPlansList": [{"BackupPlanId": "p"}]},
        "DescribeRegionSettings": {},
        "ListBackupSelections": {"BackupSelectionsList": [{"SelectionId": "s"}]},
        "GetBackupSelection": {"BackupSelection": {"SelectionName": "all", "ListOfTags": [test]}},
    }
    api = in_memory.strict.backend
    in_memory.strict.backend = lambda *call: answers[call[1]] if call[0] == "backup" else api(*call)
    warnings = json.dumps(cli.json("plan")["warnings"])
    assert "this moves 1 db-instance into the AWS Backup selection" in warnings
    assert "1 database would inherit Schedule" in warnings


def test_nobody_who_has_not_asked_for_them_needs_a_right_to_them(cli, in_memory, tmp_path):
    beyond = BeyondEc2(in_memory.account)
    beyond.task(), beyond.db_instance("orders"), beyond.log_group("/aws/lambda/f")
    in_memory.set_policy("version: 2\ndefaults: {Team: web}\nrequired: [Team]")
    in_memory.drain(SWEEP)
    for command in (["export", str(tmp_path / "export")], ["report"]):
        cli(*command)
    assert in_memory.strict.count("rds", "ecs", "logs") == {}
    for operation in ("ListClusters", "DescribeDBInstances", "DescribeLogGroups"):
        in_memory.strict.fail(operation, "AccessDeniedException")
    cli("undo", "--yes")


def test_plan_reads_many_functions_in_bulk_and_apply_reads_each_afresh(cli, in_memory, beyond):
    in_memory.set_policy(EVERY)
    functions = [beyond.owner("lambda", f"function:f{n}", {"Team": "shop"}) for n in range(25)]
    changed, *others = [beyond.log_group(f"/aws/lambda/f{n}") for n in range(25)]
    in_memory.clock.sleep(2 * 3600)
    in_memory.account.lagging[beyond.arn("lambda", "function:f0")] = dict(functions[0])
    functions[0].clear()
    assert len(cli.json("plan")["resources"]) == 25
    assert "ListTags" not in [call[1] for call in in_memory.strict.calls]
    cli("apply", "--yes")
    assert list(map(in_memory.tags, [changed, *others])) == [{}] + [{"Team": "shop"}] * 24


def test_a_denied_ecs_cluster_is_named_and_its_neighbours_are_served(cli, in_memory, beyond):
    in_memory.set_policy(EVERY.replace(", network-interface", ""))
    tasks = [beyond.task(cluster=name) for name in ("shop", "locked", "web")]
    for name in ("shop", "locked", "web"):
        beyond.owner("ecs", f"cluster/{name}", {"Team": name})
    in_memory.strict.fail(
        "ListTasks", "AccessDeniedException", when=lambda request: request["cluster"] == "locked"
    )

    def run(*command):
        """The exit code says that the run was partial."""
        assert "locked" in cli(*command, expect=1).stderr
        return [in_memory.tags(task).get("Team") for task in tasks]

    assert run("plan") == run("report") == [None, None, None]
    assert cli.json("plan", expect=1)["summary"]["resources_to_change"] == 2
    assert run("apply", "--yes") == ["shop", None, "web"]
    assert run("undo", "--yes", "--leftovers") == ["shop", None, "web"]
    assert run("undo", "--yes") == [None, None, None]
