"""The handler against a stand-in and a real kube-apiserver, with the RBAC manifest that we ship."""

import base64
import json
import uuid
from urllib.parse import parse_qs, urlsplit

import pytest
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tagheir.aws import kubernetes
from tagheir.aws.gateway import Aws
from tagheir_simulator import events
from tests.support import clusters
from tests.support.drivers import SWEEP
from tests.support.moto_account import client
from tests.support.offline import ROOT, free_port
from tests.support.servers import eventually

LABELLED = "rules: [{match: {nodepool: '*'}, tags: {Squad: '${label:squad|none}'}}]\n"


@pytest.fixture(scope="module", params=["stand_in", "real_server"])
def start_cluster(request):
    return getattr(clusters, request.param)


@pytest.fixture(scope="module", params=["v1", "v1beta1"])
def server(request, start_cluster, tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("kube")) as cluster:
        cluster.install_karpenter(request.param)
        cluster.node_class("default", {"Team": "ml", "KubernetesCluster": "x", "k" * 129: "v"})
        yield cluster


class Access:
    """Points EKS's description of the cluster at the test server, and records the requests."""

    def __init__(self, moto, monkeypatch, server):
        self.user, self.endpoint, self.authority = "reader", server.endpoint, server.authority
        self.requests = []
        self.pool = f"p{uuid.uuid4().hex[:8]}"
        moto.eks_cluster("prod", {"Env": "prod"})
        monkeypatch.setenv("TAGHEIR_CLUSTERS", "other, prod")
        # The test server knows static tokens; test_the_token_... covers EKS's own.
        monkeypatch.setattr(kubernetes, "eks_token", lambda aws, name: clusters.token_of(self.user))
        forward, request = moto.strict.backend, kubernetes.ClusterApi._request

        def described(client, operation, parameters):
            reply = forward(client, operation, parameters)
            if operation == "DescribeCluster":
                reply["cluster"]["endpoint"] = self.endpoint
                reply["cluster"]["certificateAuthority"] = {"data": self.authority}
            return reply

        def recorded(api, path, query, only=None):
            self.requests.append((path, query))
            return request(api, path, query, only)

        moto.strict.backend = described
        monkeypatch.setattr(kubernetes.ClusterApi, "_request", recorded)


@pytest.fixture
def access(moto, monkeypatch, server):
    return Access(moto, monkeypatch, server)


def test_class_tags_as_they_are_now_reach_the_node_and_its_children(moto, server, access):
    ids = moto.karpenter_node(access.pool)
    server.claim(access.pool, access.pool, "default", ids[0])
    run = moto.run(events.create_fleet(ids[0]))
    assert [moto.own_tags(name) for name in ids] == [{"Team": "ml", "Env": "prod"}] * 3
    assert (run.failed, moto.outbox) == ([], [])
    assert "secret" not in json.dumps(run.lines)


def test_a_security_group_is_not_brought_into_a_node_class(moto, server, access):
    """The class picks its security groups by a=b."""
    moto.set_policy("{resources: security-group, required: a}")
    client("eks").tag_resource(
        resourceArn=client("eks").describe_cluster(name="prod")["cluster"]["arn"], tags={"a": "b"}
    )
    group = moto.ec2.create_security_group(GroupName="g", Description="g")["GroupId"]
    moto.tag(group, {"eks:cluster-name": "prod"})
    (summary,) = moto.drain(SWEEP).logged("sweep")
    assert (summary["guarded"], summary["unguarded"]) == ({"a": 1}, {})
    assert moto.own_tags(group) == {"Env": "prod"}


def test_the_last_releases_rbac_lacks_the_guards_read_until_it_is_applied_again(
    moto, server, access
):
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/tagheir"
    classes = f"/apis/karpenter.k8s.aws/{server.version}/ec2nodeclasses"
    shipped = json.loads(server.send("GET", role).data)["rules"]
    earlier = [
        rule | {"verbs": ["get"]} if rule["resources"][0].endswith("nodeclasses") else rule
        for rule in shipped
    ]

    def unguarded_under(rules, status):
        server.send("PATCH", role, {"rules": rules})
        eventually(lambda: server.send("GET", classes, user="reader").status == status)
        (summary,) = moto.drain(SWEEP).logged("sweep")
        return list(summary["unguarded"].values())

    moto.set_policy("resources: [instance, volume, security-group]")
    ids = moto.karpenter_node(access.pool)
    server.claim(access.pool, access.pool, "default", ids[0])
    try:
        (cause,) = unguarded_under(earlier, 403)
        assert "rbac.yaml" in cause and moto.own_tags(ids[1])["Team"] == "ml"
    finally:
        after = unguarded_under(shipped, 200)
    assert after == []


def test_an_edited_class_is_a_conflict_until_enforced(moto, server, access):
    ids = moto.karpenter_node(access.pool, class_tags={"Team": "at-launch"})
    server.claim(access.pool, access.pool, "default", ids[0])
    assert moto.drain(SWEEP).notes(ids[0])["Team"]["source"] == "karpenter default"
    moto.set_policy("enforce: [Team]")
    moto.drain(SWEEP)
    assert {moto.tags(name)["Team"] for name in ids} == {"ml"}


def test_the_labels_example_reads_labels_and_taints(moto, server, access):
    moto.set_policy((ROOT / "examples/tags-from-labels.yaml").read_text())
    labelled, plain = (moto.karpenter_node(access.pool) for _ in range(2))
    labels = {"example.com/team": "search", "example.com/tier": "critical-1"}
    taints = [{"key": "dedicated", "value": "search", "effect": "NoSchedule"}]
    spot = {"karpenter.sh/capacity-type": "spot"}
    server.claim(f"{access.pool}-a", access.pool, "default", labelled[0], labels | spot, taints)
    server.claim(f"{access.pool}-b", access.pool, "default", plain[0])
    moto.run(events.create_fleet(labelled[0], plain[0]))
    expected = {"Team": "search", "Capacity": "spot", "Dedicated": "search", "OnCall": "paged"}
    assert moto.own_tags(labelled[1]) == {**expected, "Env": "prod"}
    assert moto.own_tags(plain[1]) == {"Team": "unassigned", "Dedicated": "no", "Env": "prod"}


def test_a_named_node_is_fetched_by_its_tag_and_the_claim_must_agree(moto, server, access):
    moto.set_policy("defaults: {x: '${node} ${nodeclaim} ${annotation:example.com/note}'}")
    honest = moto.karpenter_node(access.pool, named=f"{access.pool}-a")[0]
    server.claim(f"{access.pool}-a", access.pool, "default", honest)
    moto.run(events.state_change(honest))
    assert moto.tags(honest)["x"] == f"node-{access.pool}-a {access.pool}-a hello"
    if server.version == "v1":
        assert [query for _, query in access.requests] == [{}, {}]
    for lie in (f"{access.pool}-a", "../../../../api/v1/secrets"):
        liar = moto.karpenter_node(access.pool, named=lie)[0]
        moto.run(events.state_change(liar))
        assert "Team" not in moto.tags(liar)


def test_a_pool_is_listed_once_in_pages_not_once_a_node(moto, server, access, monkeypatch):
    monkeypatch.setattr(kubernetes, "_PAGE_SIZE", 5)
    nodes = [moto.karpenter_node(access.pool, named=f"{access.pool}-{n}")[0] for n in range(12)]
    for number, node in enumerate(nodes):
        server.claim(f"{access.pool}-{number}", access.pool, "default", node)
    moto.run(*map(events.state_change, nodes))
    assert {moto.tags(node)["Team"] for node in nodes} == {"ml"}
    assert sum("continue" in query for _, query in access.requests) == 2
    assert len(access.requests) == {"v1": 4, "v1beta1": 5}[server.version]


def test_a_claim_with_no_status_is_retried_and_its_fallback_is_not_used(moto, server, access):
    moto.set_policy(LABELLED)
    node = moto.karpenter_node(access.pool)[0]
    server.claim(access.pool, access.pool, "default", labels={"squad": "a"})
    run = moto.run(events.create_fleet(node))
    assert (moto.own_tags(node), run.failed, run.metric("Retries")) == ({"Env": "prod"}, [], 1)
    server.launched(access.pool, node)
    moto.drain()
    assert moto.own_tags(node) == {"Env": "prod", "Team": "ml", "Squad": "a"}


def test_a_deleted_class_still_leaves_the_claims_labels(moto, server, access):
    moto.set_policy(LABELLED)
    node = moto.karpenter_node(access.pool)[0]
    server.claim(access.pool, access.pool, "deleted", node, {"squad": "a"})
    moto.run(events.create_fleet(node))
    assert (moto.own_tags(node), moto.outbox) == ({"Env": "prod", "Squad": "a"}, [])


@pytest.mark.parametrize(
    ("trouble", "remedy"),
    [
        ({"user": "unknown"}, "(401). Give the role an access entry"),
        ({"user": "stranger"}, "(403). Apply this release's rbac.yaml"),
        ({"endpoint": f"https://127.0.0.1:{free_port()}"}, "put the function in the cluster's VPC"),
        ({"authority": base64.b64encode(clusters.certificate()[0]).decode()}, "does not verify"),
        ({"authority": "bm90IGEgY2VydA=="}, "not a certificate"),
    ],
    ids=["401", "403", "unreachable", "wrong CA", "broken CA"],
)
def test_a_cluster_in_trouble_is_explained_and_does_no_harm(moto, server, access, trouble, remedy):
    moto.set_policy(LABELLED + "prune: true")
    known = moto.karpenter_node(access.pool)[0]
    server.claim(access.pool, access.pool, "default", known, {"squad": "a"})
    moto.run(events.create_fleet(known))
    vars(access).update(trouble, requests=[])
    new, other = moto.karpenter_node("another-pool")[0], moto.launch(tags={"Team": "web"})
    run = moto.run(*map(events.state_change, (known, new, other[0])))
    (line,) = run.logged("unreadable")
    assert line["cause"].startswith("cluster prod: ")
    assert remedy in line["cause"]
    assert (run.metric("UnreadableOwners"), run.failed, len(access.requests)) == (1, [], 1)
    assert moto.own_tags(known) == {"Env": "prod", "Team": "ml", "Squad": "a"}
    assert (moto.own_tags(new), moto.tags(other[1])) == ({"Env": "prod"}, {"Team": "web"})
    assert "secret" not in json.dumps(run.lines)


def test_the_shipped_role_can_read_claims_and_do_nothing_else(server):
    claims = f"/apis/karpenter.sh/{server.version}/nodeclaims"
    attempts = [
        ("GET", claims),
        ("DELETE", claims),
        ("GET", "/api/v1/secrets"),
        ("GET", "/api/v1/nodes"),
    ]
    assert [server.send(*attempt, user="reader").status for attempt in attempts] == [
        200,
        403,
        403,
        403,
    ]


def test_a_missing_crd_is_explained_and_auto_modes_class_is_read(
    moto, monkeypatch, tmp_path, start_cluster
):
    with start_cluster(tmp_path) as server:
        access = Access(moto, monkeypatch, server)
        auto_mode = {"eks:eks-cluster-name": "prod", "eks:kubernetes-node-pool-name": access.pool}
        ids = moto.launch(tags=auto_mode)
        moto.strict.managed.update(ids)
        run = moto.run(events.state_change(ids[0]))
        assert "Install Karpenter's CRDs" in run.logged("unreadable")[0]["cause"]

        server.install_karpenter("v1")
        # Auto Mode's CRD is not public, so this one has only its names.
        server.install(clusters.bare_definition("eks.amazonaws.com", "v1", "NodeClass"))
        body = {
            "apiVersion": "eks.amazonaws.com/v1",
            "kind": "NodeClass",
            "metadata": {"name": "c"},
        }
        server.create(
            "/apis/eks.amazonaws.com/v1/nodeclasses", body | {"spec": {"tags": {"Team": "auto"}}}
        )
        server.node_class("c", {"Team": "the other class of that name"})
        reference = {"group": "eks.amazonaws.com", "kind": "NodeClass"}
        server.claim("auto", access.pool, "c", ids[0], reference=reference)
        moto.drain()
        assert [moto.own_tags(name) for name in ids] == [{"Env": "prod", "Team": "auto"}] * 3


@pytest.mark.parametrize(
    ("region", "host"),
    [
        ("eu-west-1", "sts.eu-west-1.amazonaws.com"),
        ("cn-north-1", "sts.cn-north-1.amazonaws.com.cn"),
    ],
)
def test_the_token_is_what_eks_verifies_and_binds_the_clusters_name(monkeypatch, region, host):
    monkeypatch.setenv("AWS_DEFAULT_REGION", region)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "session")
    prefix, _, encoded = kubernetes.eks_token(Aws(), "prod").partition(".")
    assert prefix == "k8s-aws-v1"
    assert "=" not in encoded
    signed = base64.urlsafe_b64decode(encoded + "==").decode()
    url, query = urlsplit(signed), parse_qs(urlsplit(signed).query)
    assert (url.scheme, url.netloc, url.path) == ("https", host, "/")
    signing = (
        "Algorithm",
        "Credential",
        "Date",
        "Expires",
        "Security-Token",
        "Signature",
        "SignedHeaders",
    )
    assert set(query) == {"Action", "Version", *(f"X-Amz-{name}" for name in signing)}
    assert (query["Action"], query["X-Amz-Expires"]) == (["GetCallerIdentity"], ["60"])

    def signature_for(cluster):
        request = AWSRequest(
            "GET", signed.partition("&X-Amz-Signature")[0], {"x-k8s-aws-id": cluster}
        )
        request.context["timestamp"] = query["X-Amz-Date"][0]
        auth = SigV4QueryAuth(Credentials("testing", "testing", "session"), "sts", region)
        return auth.signature(
            auth.string_to_sign(request, auth.canonical_request(request)), request
        )

    assert signature_for("prod") == query["X-Amz-Signature"][0] != signature_for("other")
