"""What AWS and the Kubernetes controllers say about a resource through its tags."""

from tagheir import kinds
from tagheir.model import Lineage, Resource, Tags

GROUP_TAG = "aws:autoscaling:groupName"
TEMPLATE_TAG = "aws:ec2launchtemplate:id"
TEMPLATE_VERSION_TAG = "aws:ec2launchtemplate:version"
NODEGROUP_TAG = "eks:nodegroup-name"
NODECLAIM_TAG = "karpenter.sh/nodeclaim"
NODEPOOL_TAG = "karpenter.sh/nodepool"
AUTO_MODE_POOL_TAG = "eks:kubernetes-node-pool-name"
CNI_INSTANCE_TAG = "node.k8s.amazonaws.com/instance_id"
KOPS_CLUSTER_TAG = "KubernetesCluster"
PVC_NAME_TAG = "kubernetes.io/created-for/pvc/name"
PVC_NAMESPACE_TAG = "kubernetes.io/created-for/pvc/namespace"

_EKS_CLUSTER_TAGS = ("eks:cluster-name", "eks:eks-cluster-name", "aws:eks:cluster-name")
_CLUSTER_TAGS = (
    *_EKS_CLUSTER_TAGS,
    KOPS_CLUSTER_TAG,
    "karpenter.sh/managed-by",
    "cluster.k8s.amazonaws.com/name",
    "ebs.csi.aws.com/cluster-name",
    "elbv2.k8s.aws/cluster",
    "ingress.k8s.aws/cluster",
)
_CLUSTER_PREFIX = "kubernetes.io/cluster/"
_POOL_TAGS = (NODEPOOL_TAG, AUTO_MODE_POOL_TAG, "karpenter.sh/provisioner-name")
_PERSISTENT_VOLUME_TAGS = (
    "CSIVolumeName",
    "ebs.csi.aws.com/cluster",
    "kubernetes.io/created-for/pv/name",
    PVC_NAME_TAG,
)
_BALANCER_CONTROLLER_PREFIXES = (
    "elbv2.k8s.aws/",
    "ingress.k8s.aws/",
    "service.k8s.aws/",
    "gateway.k8s.aws",
)


def _first(tags: Tags, keys: tuple[str, ...]) -> str | None:
    return next((tags[key] for key in keys if tags.get(key)), None)


def cluster_name(resource: Resource) -> str | None:
    if name := _first(resource.tags, _CLUSTER_TAGS):
        return name
    # A cluster only borrows what is `shared`, but a node is its node whatever the value.
    names = [
        key.removeprefix(_CLUSTER_PREFIX)
        for key, value in resource.tags.items()
        if key.startswith(_CLUSTER_PREFIX)
        and (value != "shared" or resource.kind == kinds.INSTANCE)
    ]
    return names[0] if len(names) == 1 and names[0] else None


def nearest_cluster(lineage: Lineage) -> str | None:
    return next(filter(None, (cluster_name(up.resource) for up in lineage.upwards())), None)


def names_eks_cluster(resource: Resource) -> bool:
    return _first(resource.tags, _EKS_CLUSTER_TAGS) is not None


def nodepool_name(resource: Resource) -> str | None:
    """The pool of a node that any generation of Karpenter, or Auto Mode, launched."""
    return _first(resource.tags, _POOL_TAGS)


def awaits_karpenter_name(resource: Resource) -> bool:
    """Karpenter adds `Name` and the claim's tag once the node registers, and never overwrites."""
    tags = resource.tags
    return resource.kind == kinds.INSTANCE and NODEPOOL_TAG in tags and NODECLAIM_TAG not in tags


def names_an_owner(resource: Resource) -> bool:
    return bool(
        _first(resource.tags, (GROUP_TAG, TEMPLATE_TAG, NODEGROUP_TAG, *_POOL_TAGS))
        or cluster_name(resource)
    )


def is_persistent_volume(resource: Resource) -> bool:
    return resource.kind == kinds.VOLUME and any(
        key in resource.tags for key in _PERSISTENT_VOLUME_TAGS
    )


def contested_by(resource: Resource) -> str | None:
    """Who strips foreign tags from this resource, and the setting that works instead."""
    tags = resource.tags
    kops = "kOps removes tags that it did not set; put them in the cluster's spec.cloudLabels"
    if resource.kind == kinds.VOLUME and any(key.startswith("k8s.io/etcd/") for key in tags):
        return kops
    if resource.kind in (kinds.LOAD_BALANCER, kinds.SECURITY_GROUP) and any(
        key.startswith(_BALANCER_CONTROLLER_PREFIXES) for key in tags
    ):
        return (
            "the Load Balancer Controller removes tags that it did not set; put them in its "
            "--default-tags, or list the keys in its --external-managed-tags"
        )
    # A Service's balancer carries the cluster's tag too, but kOps does not reconcile it.
    made_by_kops = KOPS_CLUSTER_TAG in tags and "kubernetes.io/service-name" not in tags
    return kops if resource.kind == kinds.LOAD_BALANCER and made_by_kops else None
