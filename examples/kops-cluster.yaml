# Billing tags on all of a kOps cluster. The tags on which all of its groups agree
# are inherited; the rule adds one that is in no kOps spec.
version: 2
resources: [instance, volume, network-interface, snapshot, security-group, load-balancer]
rules:
  - match: {cluster: "*.k8s.example.com"}
    tags:
      Cluster: ${cluster}
required: [CostCenter, Cluster]
backfill: true
# kOps strips foreign tags from its etcd volumes and API load balancer, and skips a
# pending resize of a volume when it does. For those, prefer spec.cloudLabels.
contested: false
