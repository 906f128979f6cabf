"""Clusters for the simulation, whose answers take virtual time, or never come."""

import contextlib
import json
from types import SimpleNamespace
from unittest import mock

import urllib3

from tagheir.aws.kubernetes import ClusterApi

# The longer of the two timeouts: the connection is accepted, and no reply comes.
TIMEOUT_SECONDS = 5
SECONDS_PER_REQUEST, SECONDS_PER_ITEM = 0.15, 0.002


@contextlib.contextmanager
def slow_clusters(claims, silent=()):
    """`claims` has the labels of each NAMESPACE/NAME. Yields the cluster of each request."""
    asked = []

    def described(name):
        namespace, bare = name.split("/")
        return {"metadata": {"namespace": namespace, "name": bare, "labels": claims[name]}}

    def pool(api):
        def request(method, url, fields, **options):
            asked.append(api._name)
            if api._name in silent:
                api._aws.clock.sleep(TIMEOUT_SECONDS)
                raise urllib3.exceptions.ReadTimeoutError(None, url, "timed out")
            if "limit" in fields:
                start = int(fields.get("continue", 0))
                end = start + int(fields["limit"])
                names = list(claims)[start:end] if "persistentvolumeclaims" in url else []
                rest = {"continue": str(end) if names and end < len(claims) else ""}
                body = {"items": list(map(described, names)), "metadata": rest}
            else:
                *_, namespace, _, name = url.split("/")
                body = described(f"{namespace}/{name}")
            api._aws.clock.sleep(
                SECONDS_PER_REQUEST + SECONDS_PER_ITEM * len(body.get("items", ()))
            )
            return SimpleNamespace(status=200, data=json.dumps(body))

        return SimpleNamespace(headers={}, request=request)

    with mock.patch.object(ClusterApi, "_pool", property(pool)):
        yield asked


def node_in(account, cluster):
    account.clusters.setdefault(cluster, {"Cluster": cluster})
    return account.launch(tags={"eks:eks-cluster-name": cluster, "karpenter.sh/nodepool": "pool"})


def volume_for(account, claim):
    namespace, name = claim.split("/")
    prefix = "kubernetes.io/created-for/pvc"
    tags = {f"{prefix}/namespace": namespace, f"{prefix}/name": name}
    account.clusters.setdefault("prod", {})
    account.resources[volume := account.create_volume()].tags |= tags | {
        "KubernetesCluster": "prod"
    }
    return volume
