"""Keys that tagheir never writes or removes, because controllers find and delete things by them.

The role's explicit Deny is built from these lists. docs/kubernetes.md gives the harm of each.
"""

PROTECTED_KEYS = ("KubernetesCluster", "CSIVolumeName", "CSIVolumeSnapshotName")

PROTECTED_PREFIXES = (
    "aws:",
    "eks:",
    "kubernetes.io/",
    "k8s.io/",
    "kops.k8s.io/",
    "karpenter.sh/",
    "karpenter.k8s.aws/",
    "node.k8s.amazonaws.com/",
    "cluster.k8s.amazonaws.com/",
    "vpcresources.k8s.aws/",
    "ebs.csi.aws.com/",
    "elbv2.k8s.aws/",
    "ingress.k8s.aws/",
    "service.k8s.aws/",
    "gateway.k8s.aws",
    "aga.k8s.aws/",
    "aws-node-termination-handler/",
)

_FOLDED_KEYS = frozenset(key.lower() for key in PROTECTED_KEYS)


def is_protected(key: str) -> bool:
    # IAM ignores the case of a tag key in a condition, so a look-alike grants the same access.
    folded = key.lower()
    return folded in _FOLDED_KEYS or folded.startswith(PROTECTED_PREFIXES)
