# Cost centres from finance's sheet. `tagheir report` lists the teams that it lacks.
version: 2
resources: [instance, volume, network-interface, snapshot]
keys:
  Environment:
    aliases: [env, stage]
    values:
      prod: [production, prd]
      dev: []
  Team:
    aliases: [squad]
  CostCenter:
    placeholders: [unallocated, n/a]
tables:
  finance:
    file: cost-centres.csv
    by: {Team: "${tag:Team}"}
rules:
  - tags: {CostCenter: "${table:finance.Cost centre}"}
fallbacks:
  - match: {account: "111122223333"}
    tags: {CostCenter: 6999}
defaults: {CostCenter: unallocated}
required: [Team, CostCenter]
