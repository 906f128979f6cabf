"""Karpenter, EKS and kOps nodes without access to the cluster's API, and the example policies."""

import pytest

from tagheir_simulator import events
from tests.support.drivers import SWEEP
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
def test_pool_cluster_and_claim_come_from_every_generation_of_tags(moto, tags):
    moto.set_policy("defaults: {Where: '${cluster}/${nodepool}/${nodeclaim}'}")
    node, volume, _ = moto.launch(tags=tags | {"karpenter.sh/nodeclaim": "gpu-1"})
    run = moto.run(events.state_change(node))
    assert moto.tags(volume) == {"Where": "prod/gpu/gpu-1"}
    # EKS does not know this cluster, and that is no error.
    assert (run.failed, moto.outbox, run.logged("unreadable")) == ([], [], [])


def test_a_managed_node_gets_its_node_groups_tags_and_then_its_clusters(moto):
    moto.eks_cluster("prod", {"Team": "platform", "Env": "prod"}, blue={"Team": "search"})
    system = {"eks:cluster-name": "prod", "eks:nodegroup-name": "blue"}
    group = moto.group("eks-blue", system | {"k8s.io/cluster-autoscaler/enabled": "true"})
    nodes = [moto.launch(group, "lt-0dead0000000000aa", bare=True, tags=system) for _ in range(3)]
    persistent = moto.volume({"CSIVolumeName": "pvc-1"}, attach_to=nodes[0][0])
    moto.run(events.run_instances(*(ids[0] for ids in nodes)))
    assert all(moto.tags(ids[1]) == {"Team": "search", "Env": "prod"} for ids in nodes)
    assert moto.tags(persistent) == {"CSIVolumeName": "pvc-1", "Team": "platform", "Env": "prod"}
    assert moto.strict.count("eks") == {"DescribeCluster": 1, "DescribeNodegroup": 1}


def test_a_cluster_that_is_listed_and_missing_is_explained(moto, monkeypatch):
    monkeypatch.setenv("TAGHEIR_CLUSTERS", "prod")
    run = moto.run(events.create_fleet(moto.karpenter_node()[0]))
    assert "Check the deployment's `clusters`" in run.logged("unreadable")[0]["cause"]


def test_global_tags_are_enforced_on_all_karpenter_nodes_and_no_others(moto):
    moto.set_policy(example("karpenter-global-tags"))
    node, other = moto.karpenter_node(class_tags={"BusinessUnit": "typo"}), moto.launch()
    moto.run(events.create_fleet(node[0], other[0]))
    assert [moto.own_tags(name) for name in node] == [
        {"BusinessUnit": "platform", "Cluster": "prod"}
    ] * 3
    assert moto.tags(other[0]) == {}


def test_each_pool_has_its_cost_centre(moto):
    moto.set_policy(example("cost-centre-per-pool"))
    families = [moto.karpenter_node("training-a"), moto.karpenter_node("web"), moto.launch()]
    moto.run(events.create_fleet(*(ids[0] for ids in families)))
    assert [moto.own_tags(ids[1]) for ids in families] == [
        {"CostCenter": "0042", "Pool": "training-a"},
        {"CostCenter": "0100", "Pool": "web"},
        {"CostCenter": "unallocated"},
    ]


@pytest.mark.parametrize("first", ["karpenter", "tagheir"])
def test_a_dynamic_name_does_not_depend_on_who_came_first(moto, first):
    moto.set_policy(example("dynamic-name"))
    node, volume, _ = moto.karpenter_node("gpu")
    if first == "tagheir":
        moto.run(events.create_fleet(node))
        assert "Name" not in moto.tags(node)
    moto.karpenter_names(node, "gpu-1")
    run = moto.drain(*([] if first == "tagheir" else [events.create_fleet(node)]))
    assert moto.tags(node)["Name"] == f"prod-gpu-{node}"
    assert moto.tags(volume)["Name"] == f"{node}:/dev/sda1"
    (line,) = (line for line in run.logged("tagged") if line["resource_id"] == node)
    assert line["changes"][0]["old"] == "ip-10-0-0-1.internal"


def test_a_name_that_comes_late_is_still_inherited(moto):
    moto.set_policy("{inherit: {include: Name}, defaults: {Claim: '${nodeclaim|none}'}}")
    node, volume, _ = moto.karpenter_node()
    moto.run(events.create_fleet(node))
    assert moto.own_tags(volume) == {}
    moto.karpenter_names(node, "c-1")
    moto.drain()
    assert moto.own_tags(volume) == {"Name": "ip-10-0-0-1.internal", "Claim": "c-1"}


class TestKops:
    @pytest.fixture
    def cluster(self, moto):
        ordinary = []
        for name, role in (("nodes", "node"), ("bastions", "bastion"), ("control-plane", "master")):
            own = {
                "Name": f"{name}.{KOPS}",
                "kops.k8s.io/instancegroup": name,
                f"k8s.io/role/{role}": "1",
            }
            moto.group(name, KOPS_OWNED | own | {"CostCenter": "7", "Role": role})
            ids = moto.launch(name, "lt-0dead0000000000aa", bare=True, tags=KOPS_OWNED | own)
            moto.tag(ids[1], KOPS_OWNED | own)
            ordinary += ids
        moto.group(
            "another cluster's", {"KubernetesCluster": "other.example.com", "CostCenter": "9"}
        )
        ordinary.append(moto.security_group("nodes", KOPS_OWNED))
        persistent = moto.volume({"CSIVolumeName": "pvc-1"}, attach_to=ordinary[0])
        etcd = {"Name": "a.etcd-main", "k8s.io/etcd/main": "a/a"}
        etcd_volume = moto.volume(KOPS_OWNED | etcd, attach_to=ordinary[6])
        api, its_interface = moto.balancer("api", KOPS_OWNED | {"Name": f"api.{KOPS}"})
        return [*ordinary, its_interface, persistent], [etcd_volume, api]

    def billed(self, moto, ids):
        billing = {"CostCenter": "7", "Cluster": KOPS}
        return [moto.tags(name).items() >= billing.items() for name in ids]

    def test_the_whole_cluster_ends_up_with_the_billing_tags(self, moto, cluster):
        ordinary, contested = cluster
        moto.set_policy(example("kops-cluster"))
        run = moto.drain(SWEEP)
        assert all(self.billed(moto, ordinary))
        assert not any(self.billed(moto, contested))
        assert sum("spec.cloudLabels" in line.get("skipped", "") for line in run.lines) == 2
        # What the groups disagree on is not the cluster's, and no protected key was copied.
        assert set(moto.tags(ordinary[-1])) == {"CSIVolumeName", "CostCenter", "Cluster"}
        assert moto.strict.count("eks") == {}

        moto.set_policy(example("kops-cluster").replace("contested: false", "contested: true"))
        moto.drain(SWEEP)
        assert all(self.billed(moto, contested))
        assert moto.tags(contested[0])["Name"] == "a.etcd-main"

    def test_a_change_to_its_groups_reaches_what_belongs_only_to_the_cluster(self, moto, cluster):
        moto.set_policy(example("kops-cluster"))
        moto.drain(SWEEP)
        for name in ("nodes", "bastions", "control-plane"):
            moto.tag_group(name, {"CostCenter": "8"})
        moto.drain(events.group_tags_changed("bastions"))
        assert {moto.tags(name)["CostCenter"] for name in cluster[0]} == {"8"}
