# Record who created each resource. The name may be personal data, and goes onto the bill.
# Resources that are older than this policy get no Creator.
version: 2
resources: [instance, volume, network-interface, snapshot, image, nat-gateway]
rules:
  - tags:
      Creator: ${creator}
