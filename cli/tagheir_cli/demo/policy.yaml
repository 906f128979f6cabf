version: 2
resources: [instance, volume, network-interface, snapshot, elastic-ip, image, nat-gateway]
keys:
  Team: {aliases: [squad]}
  Environment:
    aliases: [env]
    values: {prod: [production, prd], dev: []}
  CostCenter: {placeholders: [unallocated, n/a]}
tables:
  finance:
    file: cost-centres.csv
    by: {Team: "${tag:Team}"}
rules:
  - tags: {CostCenter: "${table:finance.Cost centre}"}
defaults: {CostCenter: unallocated}
enforce: [CostCenter]
required: [Team, CostCenter]
