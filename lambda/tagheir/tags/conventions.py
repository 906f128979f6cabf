"""What the Kubernetes controllers say about a resource through its tags."""

from tagheir.model import Resource, kinds
from tagheir.model.naming import NODEPOOL_TAG, PVC_NAME_TAG

NODECLAIM_TAG = "karpenter.sh/nodeclaim"
CNI_INSTANCE_TAG = "node.k8s.amazonaws.com/instance_id"
AUTO_MODE_INSTANCE_TAG = "sgp.eks.amazonaws.com/instance-id"
PV_NAME_TAG = "kubernetes.io/created-for/pv/name"

_PERSISTENT_VOLUME_TAGS = (
    "CSIVolumeName",
    "ebs.csi.aws.com/cluster",
    PV_NAME_TAG,
    PVC_NAME_TAG,
)


def awaits_karpenter_name(resource: Resource) -> bool:
    """Karpenter adds `Name` and the claim's tag once the node registers, and never overwrites."""
    tags = resource.tags
    return resource.kind == kinds.INSTANCE and NODEPOOL_TAG in tags and NODECLAIM_TAG not in tags


def is_persistent_volume(resource: Resource) -> bool:
    return resource.kind == kinds.VOLUME and any(
        key in resource.tags for key in _PERSISTENT_VOLUME_TAGS
    )
