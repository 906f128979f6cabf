"""Writes recorded/ from the second release's own code: python -m tests.release.second.record COMMIT

The recordings of a release are made once. Run this again only to add a case.
"""

import sys

from tagheir_simulator import events
from tests.release.record import run_with_release, save

_EVERYWHERE = "--accounts all --regions eu-west-1"
_FOR_MANY = ("plan", "apply --yes", "undo --yes", "report", "export out", "doctor")
_IN_JSON = [
    *_FOR_MANY,
    *(f"{line} {_EVERYWHERE}" for line in _FOR_MANY),
    "plan --against {policies}/starter.yaml",
    "report --by Team",
    "explain {baked_image_snap}",
    "explain {persistent}",
    "explain {regional_eipalloc}",
    "apply --yes --journal run && undo --yes --journal run",
    f"apply --yes --journal run {_EVERYWHERE} && undo --yes --journal run {_EVERYWHERE}",
    "export out && plan --from out",
    "export out && report --from out",
    "cost bill.csv --key CostCenter",
    "cost bill.csv --key CostCenter --basis billed --month 2026-11",
    "cost bill.csv --key CostCenter --plan",
    f"cost bill.csv --key CostCenter --plan {_EVERYWHERE}",
    "report --accounts 123456789012,999999999999",
    "demo",
    "logs",
    "policy show",
    "policy show --into copy",
    "policy history",
    "policy import tags.json",
    "policy validate {policies}/spreadsheet.yaml --strict",
    "policy push {policies}/spreadsheet.yaml --yes",
]
COMMANDS = [
    *(f"{line} --output json" for line in _IN_JSON),
    "report --output csv",
    f"report {_EVERYWHERE} --output csv",
    "cost bill.csv --key CostCenter --output csv",
    "cost bill.csv --key CostCenter --plan --output csv",
    "cost bill.csv --key CostCenter --plan --output html",
    "cost bill.csv --key CostCenter --fail-under 99",
    "cost missing.csv --key CostCenter",
    "plan --output markdown",
    f"plan --check {_EVERYWHERE}",
    "plan --role reader",
    "report --fail-under 100",
    "undo --yes --withheld",
    "undo --yes --journal missing",
]


def in_mid_course(observe, cluster):
    """Messages that the function queued, each with the tags and the state table at that time."""
    works = {
        "sweep": ("every-field", lambda estate: observe.SWEEP),
        "backlog": ("own-values", lambda estate: observe.SWEEP),
        "group": ("every-field", lambda estate: events.group_tags_changed("web")),
        "creator": ("every-field", lambda estate: estate.creation()),
    }
    for name, (policy, trigger) in works.items():
        with observe.Observer(policy, cluster) as estate:
            if policy == "every-field":
                estate.drain(observe.SWEEP)
            estate.change()
            estate.page_size = {"group": 1, "backlog": 10}.get(name, 4)
            estate.seconds_per_page = 11 if name == "backlog" else 4
            message, cases = trigger(estate), []
            while queued := estate.invoke(message):
                (message,) = queued
                cases.append({"message": message, **estate.moment})
            by_sort = {_sort_of(case["message"]): case for case in reversed(cases)}
            chosen = [case for case in cases if case in by_sort.values()]
            yield name, {"policy": policy, "cases": chosen, "at the end": estate.tags}


def _sort_of(message):
    return message.get("rewriting"), bool(message.get("token")), bool(message.get("backlog"))


def state_that_holds_writes_back(observe, cluster):
    with observe.Observer("starter", cluster) as estate:
        for _ in range(4):
            estate.strip()
            estate.drain(observe.SWEEP)
        yield "fight", {"policy": "starter", **estate.moment}
    with observe.Observer("braked", cluster) as estate:
        estate.drain(observe.SWEEP)
        for group in ("web", "batch"):
            estate.account.groups[group]["Team"] = "renamed"
        # The first is within the limit, and the two together are not.
        estate.drain(events.group_tags_changed("batch"))
        estate.drain(events.group_tags_changed("web"))
        yield "brake", {"policy": "braked", **estate.moment}


def saved_files(observe, cluster):
    with observe.Observer("every-field", cluster) as estate:
        estate.drain(observe.SWEEP)
        estate.change()
        estate.command("export export.jsonl")
        before, planned = estate.tags, observe.changes_planned(estate, "--from export.jsonl")
        estate.command("apply --yes --journal journal.jsonl")
        for name in ("export.jsonl", "journal.jsonl"):
            (observe.FOLDER / "recorded" / name).write_bytes((estate.folder / name).read_bytes())
        return {"before": before, "planned": planned, "after": estate.tags}


def published(observe, cluster):
    with observe.Observer("every-field", cluster) as estate:
        yield "stack", estate.published
    with observe.Observer("member", cluster) as administrator:
        administrator.run_publisher()
        yield "organization", (for_members := administrator.published)
    with observe.Observer(None, cluster, **observe.MEMBER) as member:
        member.receive(for_members)
        member.drain(observe.SWEEP)
        yield "member", member.moment


def record():
    from tests.release.observe import flags, seeded_cluster
    from tests.release.second import observe

    with seeded_cluster(observe.Estate) as cluster:
        recordings = {
            **{f"policy-{n}": observe.policy_results(n, cluster) for n in observe.POLICIES},
            "messages": dict(in_mid_course(observe, cluster)),
            "state": dict(state_that_holds_writes_back(observe, cluster)),
            "files": saved_files(observe, cluster),
            "published": dict(published(observe, cluster)),
            "commands": {line: observe.command_result(line, cluster) for line in COMMANDS},
            "names": {"flags": sorted(flags()), "stacks": observe.stack_names()},
        }
    save(recordings, observe.FOLDER)


if __name__ == "__main__":
    run_with_release(sys.argv[1], "tests.release.second.record")
