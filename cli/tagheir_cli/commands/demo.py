from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.text import Text

from tagheir.policy.files import PolicyFile
from tagheir.policy.pins import without_pins
from tagheir.tags.marker import MARKER_KEY
from tagheir_cli.options import Common
from tagheir_cli.policy_file import load
from tagheir_cli.views import terminal
from tagheir_cli.views.plan import decision_line
from tagheir_cli.views.terminal import counted, text
from tagheir_simulator import events
from tagheir_simulator.account import Account, VirtualClock
from tagheir_simulator.api import Api
from tagheir_simulator.function import invoke, new_container, publish

_START = 1_800_000_000
_POLICY = Path(__file__).parent.with_name("demo_policy.yaml")


class _Demo:
    def __init__(self, policy: PolicyFile) -> None:
        self.account = Account(VirtualClock(_START))
        publish(self.account, policy)
        self.calls: list[str] = []
        self._api = Api(self.account)
        self._container = new_container(self._call, self.account.clock)

    def _call(self, client: str, operation: str, request: dict[str, Any]) -> dict[str, Any]:
        self.calls.append(operation)
        return self._api(client, operation, request)

    def steps(self) -> Iterator[dict[str, Any]]:
        account = self.account
        account.groups["web"] = {"Team": "storefront", "CostCenter": "1100"}
        template = account.add_template("web", {"Service": "shop"}, {})
        server = account.launch("web", template)
        account.resources[account.resources[server].children[1]].tags["Team"] = "network"
        yield self._step(
            "The group 'web' (Team=storefront, CostCenter=1100) launches an instance from a "
            "template (Service=shop). Somebody tags its interface by hand.",
            [server, *account.resources[server].children],
            events.run_instances(server),
        )

        account.clusters["prod"] = {"Environment": "production"}
        from_karpenter = {"karpenter.sh/nodepool": "gpu", "eks:eks-cluster-name": "prod"}
        named = {"karpenter.sh/nodeclaim": "gpu-x7k2p", "Name": "ip-10-0-1-7"}
        node = account.launch(tags={**from_karpenter, **named, "Team": "ml"})
        interface = account.create_interface(f"aws-K8S-{node}")
        yield self._step(
            "Karpenter launches a node (class tag Team=ml) in the cluster 'prod' "
            "(Environment=production), and the CNI creates an interface for it.",
            [node, *account.resources[node].children, interface],
            events.create_fleet(node),
            events.create_interface(interface),
        )

        volume = account.create_volume()
        yield self._step(
            "A volume is created, with no owner.", [volume], events.create_volume(volume)
        )
        account.attach(volume, server)
        story = "Later it is attached to the web instance."
        yield self._step(story, [volume], events.attach_volume(volume, server))

    def _step(self, story: str, ids: list[str], *batch: events.Event) -> dict[str, Any]:
        state = self.account.resources
        before = {name: dict(state[name].tags) for name in ids}
        _, lines = invoke(self._container, batch)
        said = defaultdict(list)
        for line in lines:
            for name in line.get("resource_ids") or [line.get("resource_id")]:
                said[name].append(line)
        resources = [
            {
                "id": name,
                "before": before[name],
                "after": dict(state[name].tags),
                "log": said[name],
            }
            for name in ids
        ]
        return {"story": story, "resources": resources}


def run(common: Common, file: str | None) -> None:
    loaded = load(file or str(_POLICY))
    source, policy, demo = without_pins(loaded.text), loaded.policy, _Demo(loaded)
    steps = list(demo.steps())
    if common.output == "json":
        terminal.show_json({"simulated": True, "steps": steps})
        return
    terminal.show(
        text(
            ("This account is simulated: ", "bold"), "it lives in memory, and nothing reaches AWS."
        ),
        text(f"The real handler runs under {file or 'this policy'} (mode {policy.mode}):"),
        *(text((f"  {line}", "dim")) for line in source.splitlines()),
    )
    for number, step in enumerate(steps, start=1):
        terminal.show(Text(), text((f"{number}. {step['story']}", "bold")))
        for resource in step["resources"]:
            terminal.show(*_resource(resource))
    writes = demo.calls.count("CreateTags")
    terminal.show(
        Text(),
        text(f"That took {counted(writes, 'CreateTags call')}: one for each distinct set of tags."),
        text(f"What tagheir wrote is recorded in one more tag, {MARKER_KEY}, not shown here."),
        text("Try your own policy: make demo POLICY=my.yaml, or tagheir demo --policy my.yaml"),
    )


def _resource(resource: dict[str, Any]) -> Iterator[Text]:
    def listed(tags: dict[str, str]) -> str:
        return ", ".join(f"{k}={v}" for k, v in sorted(tags.items()) if k != MARKER_KEY) or "(none)"

    yield Text()
    yield text((f"  {resource['id']}", "cyan"))
    yield text(("    before  ", "dim"), listed(resource["before"]))
    yield text(("    after   ", "dim"), listed(resource["after"]))
    for line in resource["log"]:
        remarks = [line.get("skipped"), line["message"] if line["type"] == "dry-run" else None]
        remarks += [f"lacks the required key {key}" for key in line.get("missing_required", ())]
        for decision in (*line.get("changes", ()), *line.get("notes", ())):
            yield Text("    ") + decision_line(decision)
        yield from (text((f"    {remark}", "yellow")) for remark in remarks if remark)
