# Your own names for Karpenter's nodes and their volumes. Needs no cluster access.
version: 2
rules:
  - match: {nodepool: "*", resource: instance}
    tags:
      Name: ${cluster}-${nodepool}-${instance.id}
  - match: {nodepool: "*", resource: volume}
    tags:
      Name: ${instance.id}:${volume.device}
# Karpenter names each node first. This lets the rule replace that name afterwards.
enforce: [Name]
