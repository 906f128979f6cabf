# A cost centre for each pool. The first matching rule wins. Needs no cluster access.
version: 2
keys:
  CostCenter: {placeholders: [unallocated]}
rules:
  - match: {nodepool: [gpu, "training-*"]}
    tags: {CostCenter: 0042}
  - match: {nodepool: "*"}
    tags:
      CostCenter: 0100
      # karpenter.sh/nodepool is protected, so cost reports get the pool under another key.
      Pool: ${nodepool}
defaults:
  CostCenter: unallocated
enforce: [CostCenter]
required: [CostCenter]
