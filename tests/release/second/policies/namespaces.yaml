# Charge persistent volumes, their snapshots and balancers' public addresses back by namespace.
# The first rule needs no cluster access. The annotation needs the cluster in the stack's
# `clusters`, and rbac.yaml applied to it; the table covers the namespaces that have none.
version: 2
resources: [instance, volume, network-interface, snapshot]
tables:
  namespaces:
    file: namespaces.csv
    by: {Namespace: "${namespace}"}
rules:
  - match: {namespace: "*"}
    tags:
      Namespace: ${namespace}
      CostCenter: ${namespace.annotation:example.com/cost-centre}
  - match: {namespace: "*"}
    tags:
      CostCenter: ${table:namespaces.Cost centre}
required: [CostCenter]
