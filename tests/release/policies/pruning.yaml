resources: [instance, volume, network-interface, snapshot,
            elastic-ip, security-group, load-balancer]
defaults: {CostCenter: unallocated}
rules:
  - match: {tags: {Team: storefront}}
    tags: {CostCenter: 4009}
prune: true
