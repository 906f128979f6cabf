"""Kubernetes clusters on loopback: a stand-in, or a real kube-apiserver with the real CRDs."""

import base64
import contextlib
import datetime
import ipaddress
import json
import os
from pathlib import Path

import urllib3
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support import stand_in_cluster
from tests.support.offline import ROOT, captured, free_port, require
from tests.support.servers import eventually, running

TOKENS = {"admin": "system:masters", "reader": "tagheir", "stranger": "others"}
CRD_PATH = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RELEASES = {"v1": "v1.14.1", "v1beta1": "v0.37.0"}


def token_of(user):
    return f"secret-token-of-{user}"


def certificate():
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now = datetime.datetime.now(datetime.UTC)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=1))
        .add_extension(loopback, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    traditional = serialization.PrivateFormat.TraditionalOpenSSL
    return signed.public_bytes(pem), key.private_bytes(
        pem, traditional, serialization.NoEncryption()
    )


def _write_certificate(folder):
    authority, key = certificate()
    (folder / "tls.crt").write_bytes(authority)
    (folder / "tls.key").write_bytes(key)


def _group_of(token):
    if token.startswith("k8s-aws-v1."):
        return TOKENS["reader"]
    return next((group for user, group in TOKENS.items() if token == token_of(user)), None)


@contextlib.contextmanager
def stand_in(folder):
    _write_certificate(folder)
    with stand_in_cluster.serving(folder, _group_of) as endpoint:
        cluster = Cluster(endpoint, folder / "tls.crt", _bare_definitions)
        cluster.apply_shipped_rbac()
        yield cluster


@contextlib.contextmanager
def real_server(folder):
    binaries = Path(os.environ.get("TAGHEIR_TEST_KUBERNETES") or ROOT / ".tools/kubernetes/bin")
    require(binaries / "kube-apiserver", "kube-apiserver and etcd; run `make kubernetes`")
    _write_certificate(folder)
    users = [f'{token_of(user)},{user},{user},"{group}"\n' for user, group in TOKENS.items()]
    (folder / "tokens.csv").write_text("".join(users))
    client, peer, port = (
        f"http://127.0.0.1:{free_port()}",
        f"http://127.0.0.1:{free_port()}",
        free_port(),
    )
    etcd = f"""--data-dir=etcd --listen-client-urls={client} --advertise-client-urls={client}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
        --initial-cluster=default={peer}"""
    server = f"""--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --endpoint-reconciler-type=none --secure-port={port} --cert-dir=. --tls-cert-file=tls.crt
        --tls-private-key-file=tls.key --token-auth-file=tokens.csv --authorization-mode=RBAC
        --anonymous-auth=false --service-account-issuer=https://127.0.0.1
        --service-account-key-file=tls.key --service-account-signing-key-file=tls.key
        --service-cluster-ip-range=10.0.0.0/24"""
    with (
        running([binaries / "etcd", *etcd.split()], folder / "etcd.log", cwd=folder),
        running([binaries / "kube-apiserver", *server.split()], folder / "api.log", cwd=folder),
    ):
        cluster = Cluster(f"https://127.0.0.1:{port}", folder / "tls.crt", _real_definitions)
        eventually(lambda: cluster.send("GET", "/readyz").status == 200)
        cluster.apply_shipped_rbac()
        yield cluster


def bare_definition(group, version, kind):
    """A CRD that has only its names, and takes any content."""
    plural = kind.lower() + ("es" if kind.endswith("s") else "s")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Cluster", "names": {"plural": plural, "kind": kind}}
    spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
    return {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}


def _bare_definitions(version):
    return [
        bare_definition("karpenter.sh", version, "NodeClaim"),
        bare_definition("karpenter.k8s.aws", version, "EC2NodeClass"),
    ]


def _real_definitions(version):
    files = sorted(captured(f"karpenter-crds/{RELEASES[version]}").glob("*.yaml"))
    return [yaml.safe_load(file.read_text()) for file in files]


class Cluster:
    """An administrator's client for either kind of server."""

    def __init__(self, endpoint, authority, karpenter_definitions):
        self.endpoint, self.version = endpoint, None
        self._karpenter_definitions = karpenter_definitions
        self.authority = base64.b64encode(authority.read_bytes()).decode()
        self._pool = urllib3.PoolManager(ca_certs=str(authority), retries=False, timeout=30)

    def send(self, method, path, body=None, user="admin"):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {
            "Authorization": f"Bearer {token_of(user)}",
            "Content-Type": f"application/{kind}",
        }
        data = None if body is None else json.dumps(body)
        return self._pool.request(method, self.endpoint + path, body=data, headers=headers)

    def create(self, path, body):
        reply = self.send("POST", path, body)
        assert reply.status == 201, reply.data

    def apply_shipped_rbac(self):
        for item in yaml.safe_load_all((ROOT / "kubernetes/rbac.yaml").read_text()):
            self.create(f"/apis/{item['apiVersion']}/{item['kind'].lower()}s", item)

    def install(self, definition):
        self.create(CRD_PATH, definition)
        spec = definition["spec"]
        path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
        eventually(lambda: self.send("GET", path).status == 200)

    def install_karpenter(self, version):
        self.version = version
        for definition in self._karpenter_definitions(version):
            self.install(definition)

    def node_class(self, name, tags):
        selector = [{"tags": {"a": "b"}}]
        spec = {"subnetSelectorTerms": selector, "securityGroupSelectorTerms": selector}
        spec |= {"role": "node", "tags": tags, "userData": "user-data-secret"}
        v1 = self.version == "v1"
        spec |= {"amiSelectorTerms": [{"alias": "al2023@latest"}]} if v1 else {"amiFamily": "AL2"}
        group = f"karpenter.k8s.aws/{self.version}"
        body = {
            "apiVersion": group,
            "kind": "EC2NodeClass",
            "metadata": {"name": name},
            "spec": spec,
        }
        self.create(f"/apis/{group}/ec2nodeclasses", body)

    def claim(
        self, name, pool, node_class, instance_id=None, labels=None, taints=(), reference=None
    ):
        typed = (
            {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass"} if self.version == "v1" else {}
        )
        metadata = {
            "name": name,
            "labels": {"karpenter.sh/nodepool": pool, **(labels or {})},
            "annotations": {"example.com/note": "hello"},
        }
        spec = {"nodeClassRef": {"name": node_class, **(reference or typed)}, "requirements": []}
        group = f"karpenter.sh/{self.version}"
        body = {"apiVersion": group, "kind": "NodeClaim", "metadata": metadata}
        self.create(f"/apis/{group}/nodeclaims", {**body, "spec": {**spec, "taints": list(taints)}})
        if instance_id:
            self.launched(name, instance_id)

    def launched(self, name, instance_id):
        status = {"providerID": f"aws:///eu-west-1a/{instance_id}", "nodeName": f"node-{name}"}
        path = f"/apis/karpenter.sh/{self.version}/nodeclaims/{name}/status"
        assert self.send("PATCH", path, {"status": status}).status == 200
