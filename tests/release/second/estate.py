"""The first release's estate, with all that the second added. Never edit it."""

from tagheir_simulator.account import ACCOUNT_ID, REGION, SUBNET_ID, VPC_ID
from tests.release import estate

SITES = f"Account,Region,Office,Note\n{ACCOUNT_ID},{REGION},Dublin,-\n".encode()


class Estate(estate.Estate):
    def __init__(self):
        super().__init__()
        account, ids = self.account, self.ids
        account.objects["sheets", "sites.csv"] = SITES
        account.networks |= {SUBNET_ID: {"Zone": "private"}, VPC_ID: {"Zone": "any", "Net": "main"}}
        account.groups["shop"] = {"squad": "search", "env": "PRD", "CostCenter": "unallocated"}
        self._family("aliased", account.launch("shop", bare=True))
        self._family("misspelt", account.launch(tags={"Environment": "Production", "team": "ml"}))
        self._family("backed up", account.launch(tags={"shelvery:create_backup": "true"}))
        self._images()
        # With an address too, that release's sweep would never end, and could not be recorded.
        private = account.create_nat_gateway({"Team": "net"})
        del account.resources[account.resources[private].children.pop()]
        self._listed("gateway", private)
        self._listed("regional", account.create_nat_gateway({"env": "dev"}, regional=True))
        self._listed("endpoint", account.create_endpoint({"Team": "storefront"}))
        ids["task"] = account.create_interface(f"arn:aws:ecs:{REGION}:{ACCOUNT_ID}:attachment/1")
        account.attach(ids["task"], ids["web"])

    def _listed(self, name, lister):
        self.ids[name] = lister
        for child in self.account.resources[lister].children:
            self.ids[f"{name} {child.partition('-')[0]}"] = child

    def _images(self):
        account = self.account
        for name, tags in (("baked", {"Release": "7"}), ("retired", {})):
            self._family(name, account.launch("web", bare=True))
            self._listed(f"{name} image", account.create_image(self.ids[name], tags))
        self._delete("retired root")
        self._delete("retired image")

    def _delete(self, name):
        self.account.detach(self.ids[name])
        del self.account.resources[self.ids.pop(name)]

    def seed_cluster(self, cluster):
        super().seed_cluster(cluster)
        notes = {"example.com/cost-centre": "0777"}
        metadata = {"name": "shop", "labels": {"team": "retail"}, "annotations": notes}
        cluster.create("/api/v1/namespaces", {"metadata": metadata})
        claim = {"metadata": {"name": "db", "labels": {"app": "orders"}}}
        cluster.create("/api/v1/namespaces/shop/persistentvolumeclaims", claim)

    def change(self):
        super().change()
        account = self.account
        account.objects["sheets", "sites.csv"] = SITES.replace(b"Dublin", b"Cork")
        account.networks[SUBNET_ID] = {}
        account.groups["shop"] = {"squad": "ml", "env": "dev"}
        account.resources[self.ids["endpoint"]].tags["Team"] = "search"
        self._delete("baked root")
