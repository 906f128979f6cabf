# The same tags on every Karpenter node and on its volumes and interfaces,
# whatever its NodeClass says. No node is replaced. Needs no cluster access.
version: 2
rules:
  - match: {nodepool: "*"}
    tags:
      BusinessUnit: platform
      Cluster: ${cluster}
# Without this, a value that a NodeClass set would stay, as a conflict.
enforce: [BusinessUnit]
required: [BusinessUnit]
