"""Charging back by namespace, against a stand-in and a real kube-apiserver."""

import json
import uuid
from dataclasses import replace

import pytest

from tagheir.aws import kubernetes
from tagheir.policy.files import load_policy_file
from tagheir_simulator.function import SETTINGS, publish
from tests.support import clusters
from tests.support.drivers import SWEEP
from tests.support.offline import ROOT
from tests.support.servers import eventually

RBAC = "/apis/rbac.authorization.k8s.io/v1/clusterroles/tagheir"
LABELS = """version: 2
prune: true
rules:
  - tags: {Team: '${namespace.label:team}', App: '${pvc.label:app}', Note: '${pvc.annotation:n}'}
"""


@pytest.fixture(scope="module", params=["stand_in", "real_server"])
def server(request, tmp_path_factory):
    with getattr(clusters, request.param)(tmp_path_factory.mktemp("kube")) as cluster:
        yield cluster


@pytest.fixture
def requests(simulation, server, monkeypatch):
    """Gives the function access to the cluster, and records what it asks for."""
    made, request = [], kubernetes.ClusterApi._request
    simulation.account.clusters["prod"] = {}
    simulation.account.cluster_details["prod"] = {
        "endpoint": server.endpoint,
        "certificateAuthority": {"data": server.authority},
    }
    simulation.cold_start(replace(SETTINGS, clusters=("prod",)))
    monkeypatch.setattr(kubernetes, "eks_token", lambda aws, name: clusters.token_of("reader"))
    monkeypatch.setattr(
        kubernetes.ClusterApi, "_request", lambda api, *a: made.append(a) or request(api, *a)
    )
    return made


def namespace(server, **metadata):
    name = f"n{uuid.uuid4().hex[:8]}"
    server.create("/api/v1/namespaces", {"metadata": {"name": name, **metadata}})
    return name


def claim(server, in_namespace, name="data"):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": name, "labels": {"app": name}, "annotations": {"n": "a b@c"}}
    path = f"/api/v1/namespaces/{in_namespace}/persistentvolumeclaims"
    return json.loads(server.send("POST", path, {"metadata": metadata, "spec": spec}).data)[
        "metadata"
    ]["uid"]


def volume(simulation, in_namespace, name="data", uid="static", cluster="prod"):
    prefix = "kubernetes.io/created-for"
    tags = {f"{prefix}/pvc/namespace": in_namespace, f"{prefix}/pvc/name": name}
    tags |= {f"{prefix}/pv/name": f"pvc-{uid}"}
    return simulation.account.create_volume(
        tags | ({"ebs.csi.aws.com/cluster-name": cluster} if cluster else {})
    )


def own(simulation, name):
    return {key: value for key, value in simulation.tags(name).items() if "/" not in key}


def test_the_example_charges_back_with_no_cluster_access(simulation):
    account = simulation.account
    publish(account, load_policy_file(ROOT / "examples/namespaces.yaml"))
    snapshot = account.create_snapshot(data := volume(simulation, "shop"))
    for name, stack in (("net/a/1", "search/api"), ("app/b/2", "shared-group")):
        account.create_balancer(name, {"ingress.k8s.aws/stack": stack})
    of_service, of_group = (
        account.create_interface(f"ELB {name}") for name in ("net/a/1", "app/b/2")
    )
    simulation.drain(SWEEP)
    shop, search = (
        {"Namespace": "shop", "CostCenter": "1100"},
        {"Namespace": "search", "CostCenter": "1200"},
    )
    assert [own(simulation, name) for name in (data, snapshot, of_service, of_group)] == [
        shop,
        shop,
        search,
        {},
    ]


def test_with_access_the_example_takes_the_namespaces_annotation(simulation, server, requests):
    publish(simulation.account, load_policy_file(ROOT / "examples/namespaces.yaml"))
    name = namespace(server, annotations={"example.com/cost-centre": "0042"})
    data = volume(simulation, name)
    simulation.drain(SWEEP)
    assert own(simulation, data) == {"Namespace": name, "CostCenter": "0042"}
    assert requests == [(f"/api/v1/namespaces/{name}", {}, "PartialObjectMetadata")]


@pytest.mark.parametrize("count", [1, 12])
def test_labels_take_two_requests_however_many_volumes(simulation, server, requests, count):
    simulation.set_policy(LABELS)
    names = [namespace(server, labels={"team": f"t{number}"}) for number in range(count)]
    volumes = [volume(simulation, name, uid=claim(server, name)) for name in names]
    simulation.drain(SWEEP)
    expected = [{"Team": f"t{number}", "App": "data", "Note": "a b@c"} for number in range(count)]
    assert ([own(simulation, name) for name in volumes], len(requests)) == (expected, 2)


def test_a_policy_that_reads_no_label_asks_the_cluster_nothing(simulation, requests):
    simulation.set_policy("defaults: {Namespace: '${namespace}'}")
    data = volume(simulation, "shop")
    simulation.drain(SWEEP)
    assert (own(simulation, data), requests) == ({"Namespace": "shop"}, [])


def test_values_stay_when_the_volume_no_longer_names_its_cluster(simulation, server, requests):
    simulation.set_policy(LABELS)
    data = volume(simulation, namespace(server, labels={"team": "a"}), cluster=None)
    simulation.account.attach(data, simulation.account.launch(tags={"eks:cluster-name": "prod"}))
    simulation.drain(SWEEP)
    simulation.account.detach(data)
    simulation.drain(SWEEP)
    assert own(simulation, data) == {"Team": "a"}


def test_another_claim_of_the_same_name_and_a_forged_name_give_nothing(
    simulation, server, requests
):
    simulation.set_policy(LABELS)
    claim(server, name := namespace(server))
    volumes = [volume(simulation, name, uid=uuid.uuid4()), volume(simulation, "../secrets", "x?y")]
    assert simulation.drain(SWEEP).logged("unreadable") == []
    assert [own(simulation, each) for each in volumes] == [{}, {}]
    assert [path for path, *_ in requests if "secrets" in path] == []


def test_the_released_manifest_keeps_working_and_is_told_what_to_apply(
    simulation, server, requests
):
    simulation.set_policy(LABELS + "defaults: {Contact: ops}")
    name = namespace(server, labels={"team": "a"})
    tagged = volume(simulation, name)
    simulation.drain(SWEEP)
    new, rules = volume(simulation, name), json.loads(server.send("GET", RBAC).data)["rules"]

    def apply(some, status):
        server.send("PATCH", RBAC, {"rules": some})
        eventually(lambda: server.send("GET", "/api/v1/namespaces", user="reader").status == status)

    apply(rules[:-1], 403)
    try:
        run = simulation.drain(SWEEP)
    finally:
        apply(rules, 200)
    assert [own(simulation, tagged), own(simulation, new)] == [
        {"Team": "a", "Contact": "ops"},
        {"Contact": "ops"},
    ]
    assert "kubectl apply -f kubernetes/rbac.yaml" in run.logged("unreadable")[0]["cause"]


def test_a_sweep_that_rewrites_does_not_list_every_claim_for_each_round(simulation, monkeypatch):
    listings, label = [], {"app": "old"}

    def metadata(name):
        return {"namespace": "shop", "name": name, "labels": {"app": label["app"] + name}}

    names = [f"c{number}" for number in range(600)]
    monkeypatch.setattr(
        kubernetes.ClusterApi, "get_metadata", lambda _, __, name: metadata(name[5:])
    )
    monkeypatch.setattr(
        kubernetes.ClusterApi,
        "list_metadata",
        lambda *_: listings.append(1) or map(metadata, names),
    )
    simulation.account.clusters["prod"] = {}
    simulation.cold_start(replace(SETTINGS, clusters=("prod",)))
    simulation.set_policy("defaults: {App: '${pvc.label:app}'}\nmax_rewrites: 1000")
    volumes = [volume(simulation, "shop", name) for name in names]
    simulation.drain(SWEEP)
    label["app"] = "new"
    simulation.drain(SWEEP)
    assert (own(simulation, volumes[-1]), len(listings) <= 6) == ({"App": "newc599"}, True)
