# Tags from each NodeClaim's labels and taints. Needs the cluster in the stack's
# `clusters`, and rbac.yaml applied to it.
version: 2
rules:
  - match: {nodepool: "*"}
    tags:
      Team: ${label:example.com/team|unassigned}
      Capacity: ${label:karpenter.sh/capacity-type}
      Dedicated: ${taint:dedicated|no}
  - match:
      labels: {example.com/tier: "critical*"}
    tags: {OnCall: paged}
required: [Team]
