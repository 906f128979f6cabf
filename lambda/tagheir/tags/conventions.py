"""What the Kubernetes controllers say about a resource through its tags."""

from tagheir.model import Resource, kinds
from tagheir.model.naming import KOPS_CLUSTER_TAG, NODEPOOL_TAG

NODECLAIM_TAG = "karpenter.sh/nodeclaim"
CNI_INSTANCE_TAG = "node.k8s.amazonaws.com/instance_id"
PVC_NAME_TAG = "kubernetes.io/created-for/pvc/name"
PVC_NAMESPACE_TAG = "kubernetes.io/created-for/pvc/namespace"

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


def awaits_karpenter_name(resource: Resource) -> bool:
    """Karpenter adds `Name` and the claim's tag once the node registers, and never overwrites."""
    tags = resource.tags
    return resource.kind == kinds.INSTANCE and NODEPOOL_TAG in tags and NODECLAIM_TAG not in tags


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
