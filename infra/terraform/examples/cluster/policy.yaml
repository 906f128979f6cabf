version: 2
inherit:
  include: [Team, CostCenter]
rules:
  - match: {cluster: prod, nodepool: gpu}
    tags: {CostCenter: "0042"}
required: [Team, CostCenter]
