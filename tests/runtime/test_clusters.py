"""Karpenter, EKS and kOps nodes without access to the cluster's API, and the example policies."""

import pytest

from tagheir_cli.simulator import events
from tests.support.harness import SWEEP
from tests.support.offline import ROOT

KOPS = "prod.k8s.example.com"
KOPS_OWNED = {"KubernetesCluster": KOPS, f"kubernetes.io/cluster/{KOPS}": "owned"}


def example(name):
    return (ROOT / "examples" / f"{name}.yaml").read_text()


@pytest.mark.parametrize(
    "tags",
    [
        {"karpenter.sh/provisioner-name": "gpu", "karpenter.sh/managed-by": "prod"},
        {"karpenter.sh/nodepool": "gpu", "karpenter.sh/managed-by": "prod"},
        {"karpenter.sh/nodepool": "gpu", "eks:eks-cluster-name": "prod"},
        {"karpenter.sh/nodepool": "gpu", "kubernetes.io/cluster/prod": "owned"},
        {"eks:kubernetes-node-pool-name": "gpu", "eks:eks-cluster-name": "prod"},
    ],
    ids=["v1alpha5", "v1beta1", "v1", "cluster key", "auto mode"],
)
def test_pool_cluster_and_claim_come_from_every_generation_of_tags(world, tags):
    world.set_policy("defaults: {Where: '${cluster}/${nodepool}/${nodeclaim}'}")
    node, volume, _ = world.launch(tags=tags | {"karpenter.sh/nodeclaim": "gpu-1"})
    run = world.run(events.state_change(node))
    assert world.tags(volume) == {"Where": "prod/gpu/gpu-1"}
    # EKS does not know this cluster, and that is no error.
    assert (run.failed, world.outbox, run.logged("unreadable")) == ([], [], [])


def test_a_managed_node_gets_its_node_groups_tags_and_then_its_clusters(world):
    world.eks_cluster("prod", {"Team": "platform", "Env": "prod"}, blue={"Team": "search"})
    system = {"eks:cluster-name": "prod", "eks:nodegroup-name": "blue"}
    group = world.group("eks-blue", system | {"k8s.io/cluster-autoscaler/enabled": "true"})
    nodes = [world.launch(group, "lt-0dead0000000000aa", bare=True, tags=system) for _ in range(3)]
    persistent = world.volume({"CSIVolumeName": "pvc-1"}, attach_to=nodes[0][0])
    world.run(events.run_instances(*(ids[0] for ids in nodes)))
    assert all(world.tags(ids[1]) == {"Team": "search", "Env": "prod"} for ids in nodes)
    assert world.tags(persistent) == {"CSIVolumeName": "pvc-1", "Team": "platform", "Env": "prod"}
    assert world.strict.count("eks") == {"DescribeCluster": 1, "DescribeNodegroup": 1}


def test_a_cluster_that_is_listed_and_missing_is_explained(world, monkeypatch):
    monkeypatch.setenv("TAGHEIR_CLUSTERS", "prod")
    run = world.run(events.create_fleet(world.karpenter_node()[0]))
    assert "Check the stack's `clusters`" in run.logged("unreadable")[0]["cause"]


def test_global_tags_are_enforced_on_all_karpenter_nodes_and_no_others(world):
    world.set_policy(example("karpenter-global-tags"))
    node, other = world.karpenter_node(class_tags={"BusinessUnit": "typo"}), world.launch()
    world.run(events.create_fleet(node[0], other[0]))
    assert [world.own_tags(name) for name in node] == [
        {"BusinessUnit": "platform", "Cluster": "prod"}
    ] * 3
    assert world.tags(other[0]) == {}


def test_each_pool_has_its_cost_centre(world):
    world.set_policy(example("cost-centre-per-pool"))
    families = [world.karpenter_node("training-a"), world.karpenter_node("web"), world.launch()]
    world.run(events.create_fleet(*(ids[0] for ids in families)))
    assert [world.own_tags(ids[1]) for ids in families] == [
        {"CostCenter": "0042", "Pool": "training-a"},
        {"CostCenter": "0100", "Pool": "web"},
        {"CostCenter": "unallocated"},
    ]


@pytest.mark.parametrize("first", ["karpenter", "tagheir"])
def test_a_dynamic_name_does_not_depend_on_who_came_first(world, first):
    world.set_policy(example("dynamic-name"))
    node, volume, _ = world.karpenter_node("gpu")
    if first == "tagheir":
        world.run(events.create_fleet(node))
        assert "Name" not in world.tags(node)
    world.karpenter_names(node, "gpu-1")
    run = world.drain(*([] if first == "tagheir" else [events.create_fleet(node)]))
    assert world.tags(node)["Name"] == f"prod-gpu-{node}"
    assert world.tags(volume)["Name"] == f"{node}:/dev/sda1"
    (line,) = (line for line in run.logged("tagged") if line["resource_id"] == node)
    assert line["changes"][0]["old"] == "ip-10-0-0-1.internal"


def test_a_name_that_comes_late_is_still_inherited(world):
    world.set_policy("{inherit: {include: Name}, defaults: {Claim: '${nodeclaim|none}'}}")
    node, volume, _ = world.karpenter_node()
    world.run(events.create_fleet(node))
    assert world.own_tags(volume) == {}
    world.karpenter_names(node, "c-1")
    world.drain()
    assert world.own_tags(volume) == {"Name": "ip-10-0-0-1.internal", "Claim": "c-1"}


class TestKops:
    @pytest.fixture
    def cluster(self, world):
        ordinary = []
        for name, role in (("nodes", "node"), ("bastions", "bastion"), ("control-plane", "master")):
            own = {
                "Name": f"{name}.{KOPS}",
                "kops.k8s.io/instancegroup": name,
                f"k8s.io/role/{role}": "1",
            }
            world.group(name, KOPS_OWNED | own | {"CostCenter": "7", "Role": role})
            ids = world.launch(name, "lt-0dead0000000000aa", bare=True, tags=KOPS_OWNED | own)
            world.tag(ids[1], KOPS_OWNED | own)
            ordinary += ids
        world.group(
            "another cluster's", {"KubernetesCluster": "other.example.com", "CostCenter": "9"}
        )
        ordinary.append(world.security_group("nodes", KOPS_OWNED))
        persistent = world.volume({"CSIVolumeName": "pvc-1"}, attach_to=ordinary[0])
        etcd = {"Name": "a.etcd-main", "k8s.io/etcd/main": "a/a"}
        etcd_volume = world.volume(KOPS_OWNED | etcd, attach_to=ordinary[6])
        api, its_interface = world.balancer("api", KOPS_OWNED | {"Name": f"api.{KOPS}"})
        return [*ordinary, its_interface, persistent], [etcd_volume, api]

    def billed(self, world, ids):
        billing = {"CostCenter": "7", "Cluster": KOPS}
        return [world.tags(name).items() >= billing.items() for name in ids]

    def test_the_whole_cluster_ends_up_with_the_billing_tags(self, world, cluster):
        ordinary, contested = cluster
        world.set_policy(example("kops-cluster"))
        run = world.drain(SWEEP)
        assert all(self.billed(world, ordinary))
        assert not any(self.billed(world, contested))
        assert sum("spec.cloudLabels" in line.get("skipped", "") for line in run.lines) == 2
        # What the groups disagree on is not the cluster's, and no protected key was copied.
        assert set(world.tags(ordinary[-1])) == {"CSIVolumeName", "CostCenter", "Cluster"}
        assert world.strict.count("eks") == {}

        world.set_policy(example("kops-cluster").replace("contested: false", "contested: true"))
        world.drain(SWEEP)
        assert all(self.billed(world, contested))
        assert world.tags(contested[0])["Name"] == "a.etcd-main"

    def test_a_change_to_its_groups_reaches_what_belongs_only_to_the_cluster(self, world, cluster):
        world.set_policy(example("kops-cluster"))
        world.drain(SWEEP)
        for name in ("nodes", "bastions", "control-plane"):
            world.tag_group(name, {"CostCenter": "8"})
        world.drain(events.group_tags_changed("bastions"))
        assert {world.tags(name)["CostCenter"] for name in cluster[0]} == {"8"}
