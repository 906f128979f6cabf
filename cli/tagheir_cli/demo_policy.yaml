version: 2
keys:
  CostCenter: {placeholders: [unallocated]}
defaults:
  CostCenter: unallocated
rules:
  - match: {nodepool: gpu}
    tags: {CostCenter: 0042}
  - match: {resource: volume}
    tags:
      Name: ${tag:Team|unknown}-${instance.id|detached}
required: [Team, CostCenter]
