"""Resources whose controller removes the tags that it did not set."""

from collections.abc import Collection
from dataclasses import dataclass

from tagheir.model import Tags
from tagheir.model.kinds import (
    ADDRESS,
    DB_CLUSTER,
    DB_INSTANCE,
    ENDPOINT,
    INSTANCE,
    LOAD_BALANCER,
    LOG_GROUP,
    NAT_GATEWAY,
    SECURITY_GROUP,
    VOLUME,
)
from tagheir.model.naming import KOPS_CLUSTER_TAG


@dataclass(frozen=True)
class _Controller:
    kinds: Collection[str]
    # It is known by a key that starts with one of these, unless the resource also has `unless`.
    prefixes: tuple[str, ...]
    # What it does, and the setting that works instead.
    remedy: str
    unless: str | None = None


_KOPS = "kOps removes tags that it did not set; put them in the cluster's spec.cloudLabels"

_CONTROLLERS = (
    _Controller({VOLUME}, ("k8s.io/etcd/",), _KOPS),
    _Controller(
        {LOAD_BALANCER, SECURITY_GROUP},
        ("elbv2.k8s.aws/", "ingress.k8s.aws/", "service.k8s.aws/", "gateway.k8s.aws"),
        "the Load Balancer Controller removes tags that it did not set; put them in its "
        "--default-tags, or list the keys in its --external-managed-tags",
    ),
    # A Service's balancer carries the cluster's tag too, but kOps does not reconcile it.
    _Controller({LOAD_BALANCER}, (KOPS_CLUSTER_TAG,), _KOPS, unless="kubernetes.io/service-name"),
    _Controller(
        {LOAD_BALANCER, SECURITY_GROUP},
        ("ingress.eks.amazonaws.com/", "service.eks.amazonaws.com/", "gateway.eks.amazonaws.com."),
        "EKS Auto Mode may stop updating a balancer that has tags which it did not set; put them "
        "in the IngressClassParams or the Service's annotation",
    ),
    _Controller(
        {SECURITY_GROUP, ADDRESS, NAT_GATEWAY, ENDPOINT},
        ("kubernetes.io/cluster/shoot--",),
        "Gardener removes tags that it did not set; list the keys in the shoot's ignoreTags",
    ),
    _Controller(
        {LOAD_BALANCER},
        ("sigs.k8s.io/cluster-api-provider-aws/cluster/",),
        "Cluster API removes tags that it did not set; put them in the cluster's additionalTags",
    ),
    _Controller(
        {INSTANCE, SECURITY_GROUP, ADDRESS, DB_CLUSTER, DB_INSTANCE, LOG_GROUP},
        ("services.k8s.aws/",),
        "its ACK controller removes tags that it did not set; put them in the object's spec.tags",
    ),
)


def contested_by(kind: str, tags: Tags) -> str | None:
    """Who strips foreign tags from such a resource, and the setting that works instead."""
    for controller in _CONTROLLERS:
        applies = kind in controller.kinds and controller.unless not in tags
        if applies and any(key.startswith(controller.prefixes) for key in tags):
            return controller.remedy
    return None
