resources: [instance, volume, network-interface, snapshot, elastic-ip]
inherit: {from: []}
defaults:
  Place: ${account}/${region}/${zone|-}
  Self: ${resource.kind} ${resource.id} ${volume.device|-}
  Host: ${instance.id} ${instance.type} ${instance.arch} ${instance.lifecycle}
  Owners: ${asg|-} ${cluster|-} ${nodegroup|-} ${nodepool|-}
  Node: ${node} ${nodeclaim} ${label:example.com/team} ${annotation:example.com/note} ${taint:dedicated}
  Claim: ${pvc.namespace}/${pvc.name}
  Price: $$${tag:Team|0}
