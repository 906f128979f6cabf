"""The tags by which AWS and the Kubernetes controllers name a resource's owners."""

from collections.abc import Callable

from tagheir.model import kinds
from tagheir.model.resource import Resource

GROUP_TAG = "aws:autoscaling:groupName"
TEMPLATE_TAG = "aws:ec2launchtemplate:id"
TEMPLATE_VERSION_TAG = "aws:ec2launchtemplate:version"
NODEGROUP_TAG = "eks:nodegroup-name"
NODEPOOL_TAG = "karpenter.sh/nodepool"
AUTO_MODE_POOL_TAG = "eks:kubernetes-node-pool-name"
KOPS_CLUSTER_TAG = "KubernetesCluster"

_EKS_CLUSTER_TAGS = ("eks:cluster-name", "eks:eks-cluster-name", "aws:eks:cluster-name")
_CLUSTER_PREFIX = "kubernetes.io/cluster/"


def first_tag(*keys: str) -> Callable[[Resource], str | None]:
    """A function that gives a resource's value for the first of these keys that it has."""

    def read(resource: Resource) -> str | None:
        return next(filter(None, map(resource.tags.get, keys)), None)

    return read


# The pool of a node that any generation of Karpenter, or Auto Mode, launched.
nodepool_name = first_tag(NODEPOOL_TAG, AUTO_MODE_POOL_TAG, "karpenter.sh/provisioner-name")
eks_cluster_name = first_tag(*_EKS_CLUSTER_TAGS)
_stated_cluster_name = first_tag(
    *_EKS_CLUSTER_TAGS,
    KOPS_CLUSTER_TAG,
    "karpenter.sh/managed-by",
    "cluster.k8s.amazonaws.com/name",
    "ebs.csi.aws.com/cluster-name",
    "elbv2.k8s.aws/cluster",
    "ingress.k8s.aws/cluster",
)


def cluster_name(resource: Resource) -> str | None:
    if name := _stated_cluster_name(resource):
        return name
    # The value `shared` means that the cluster uses the resource and does not own it. An instance
    # with that value is still one of the cluster's nodes.
    names = [
        key.removeprefix(_CLUSTER_PREFIX)
        for key, value in resource.tags.items()
        if key.startswith(_CLUSTER_PREFIX)
        and (value != "shared" or resource.kind == kinds.INSTANCE)
    ]
    return names[0] if len(names) == 1 and names[0] else None
