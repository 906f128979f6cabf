# A write for each resource, so that a sweep keeps a backlog.
version: 2
resources: [instance, volume, network-interface, snapshot]
rules:
  - tags: {Id: "${resource.id}"}
backfill: true
