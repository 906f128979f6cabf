"""Writes recorded/ from a released commit's own code: python -m tests.release.record COMMIT

The recordings of a release are made once. Run this again only to add a case.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tagheir_simulator import events
from tests.support.offline import ROOT, dead_endpoint, offline_environment

COMMANDS = [
    *(f"{name} --output json" for name in ("plan", "apply --yes", "undo --yes", "report", "demo")),
    *(f"{name} --output json" for name in ("doctor", "logs", "policy show", "policy history")),
    "explain {own_team_snapshot} --output json",
    "explain {data_snapshot} --output json",
    "report --output csv",
    "report --output html",
    "policy validate {policies}/starter.yaml --output json",
    "policy validate {policies}/../estate.py --output json",
    "policy push {policies}/starter.yaml --yes --output json",
    "policy schema",
    "plan --check",
    "plan --check {old}",
    "plan --group nobody",
    "plan --output csv",
    "apply",
    "apply --yes --policy {policies}/dry-run.yaml",
    "explain vol-0123456789abcdef0",
]


def queued_messages(observe, cluster):
    """Each message that four kinds of work queue, with the tags at that time and at the end."""
    triggers = {
        "sweep": lambda estate: observe.SWEEP,
        "group": lambda estate: events.group_tags_changed("web"),
        "cluster": lambda estate: events.group_tags_changed("nodes"),
        "retry": lambda estate: events.attach_volume(estate.ids["data"], estate.ids["batch"]),
    }
    for name, trigger in triggers.items():
        with observe.Observer("every-field", cluster) as estate:
            estate.drain(observe.SWEEP)
            estate.change()
            estate.page_size = 1 if name == "group" else 4
            changed, cases = estate.tags, []
            message = trigger(estate)
            message |= {"id": "an-event", "time": "2027-02-14T08:00:00Z"}
            while queued := estate.invoke(message):
                (message,) = queued
                so_far = {n: tags for n, tags in estate.tags.items() if tags != changed[n]}
                cases.append({"message": message, "written": so_far})
            written = {n: tags for n, tags in estate.tags.items() if tags != changed[n]}
            yield name, {"cases": cases[:: max(1, len(cases) // 4)], "written": written}


def record():
    from tests.release import observe

    with observe.seeded_cluster() as cluster:
        policies = {name: observe.policy_results(name, cluster) for name in observe.POLICIES}
        marked = {
            tags["tagheir:managed"]: tags
            for results in (policies["every-field"], policies["pruning"])
            for tags in results["changed"].values()
            if "tagheir:managed" in tags
        }
        claims = observe.keys_claimed(list(marked.values()), cluster)
        recordings = {
            **{f"policy-{name}": results for name, results in policies.items()},
            "markers": [
                {"tags": tags, "ours": ours}
                for tags, ours in zip(marked.values(), claims, strict=True)
            ],
            "messages": dict(queued_messages(observe, cluster)),
            "commands": {line: observe.command_result(line, cluster) for line in COMMANDS},
            "names": {"flags": sorted(observe.flags()), "stack": observe.stack_names()},
        }
    save(recordings, observe.FOLDER)


def save(recordings, folder):
    for name, recording in recordings.items():
        (folder / f"recorded/{name}.json").write_text(_compact(recording) + "\n")


def _compact(node, indent=""):
    """JSON with one resource's tags on each line."""
    items = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    if not any(isinstance(item, dict | list) for item in items):
        return json.dumps(node, sort_keys=True)
    inner = indent + " "
    if isinstance(node, list):
        return "[\n" + ",\n".join(inner + _compact(item, inner) for item in node) + "]"
    lines = [f"{inner}{json.dumps(key)}: {_compact(item, inner)}" for key, item in node.items()]
    return "{\n" + ",\n".join(lines) + "}"


def run_with_release(commit, recorder="tests.release.record"):
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", commit], capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        path = os.pathsep.join(str(Path(folder, part)) for part in ("lambda", "infra", "cli"))
        script = (
            f"import tagheir; assert tagheir.__file__.startswith({folder!r}); "
            # Reading the same service models for each session would take most of the time.
            "import functools, botocore.session as s; "
            "s.create_loader = functools.cache(s.create_loader); "
            f"from {recorder} import record; record()"
        )
        environment = offline_environment(dead_endpoint()) | {"PYTHONPATH": path}
        subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, check=True)


if __name__ == "__main__":
    run_with_release(sys.argv[1])
