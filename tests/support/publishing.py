"""The publisher in virtual time, with an organization that has AWS's pages and limits."""

import contextlib
import hashlib
import io
from collections import Counter, defaultdict

from tagheir.aws.gateway import Aws
from tagheir.function.telemetry import Telemetry
from tagheir.publisher.publisher import Publisher
from tagheir.publisher.settings import PublisherSettings
from tagheir_simulator.account import VirtualClock
from tagheir_simulator.function import Session
from tagheir_simulator.replies import aws_error, paged

SECONDS_PER_CALL = 0.15
# Rate and burst, from AWS's documents rather than from tagheir's own table.
LIMITS = {
    "ListRoots": (1, 2),
    "DescribeOrganizationalUnit": (2, 2),
    "ListParents": (5, 8),
    "ListAccountsForParent": (5, 8),
    "ListOrganizationalUnitsForParent": (5, 8),
    "ListAccounts": (8, 12),
    "ListTagsForResource": (10, 15),
}


class LargeOrganization:
    def __init__(self, accounts, units, regions=2, seconds_per_call=SECONDS_PER_CALL):
        self.clock, self.seconds_per_call = VirtualClock(0), seconds_per_call
        self.buckets = {f"region-{number}": {} for number in range(regions)}
        self.parents, self.children, self.calls = {}, defaultdict(list), Counter()
        # When each account's file was last written, and the most of any burst that was ever used.
        self.written_at, self.deepest_draw, self._drawn = {}, 0, {}
        for number in range(units):
            self.add(f"ou-{number}", f"ou-{number % 10}" if number >= 10 else "r-root")
        for number in range(accounts):
            self.add(f"{number:012}", f"ou-{number % units}")

    def add(self, node, parent):
        self.parents[node] = parent
        self.children[parent].append(node)

    def run(self, may_begin=True):
        """Returns how long it took."""
        started = self.clock.now()
        publisher = Publisher(
            Aws(Session(self._call), self.clock, concurrency=1),
            PublisherSettings("", {name: name for name in self.buckets}, "", ""),
            lambda region: Aws(Session(self._call), self.clock),
            Telemetry(None),
        )
        with contextlib.redirect_stdout(io.StringIO()):
            publisher.publish_accounts(may_begin)
        self.errors = publisher.errors
        return self.clock.now() - started

    def published(self, bucket="region-0"):
        return {key[11:-5] for key in self.buckets[bucket]} - {"progress"}

    def _call(self, client, operation, request):
        # The other Regions' writes go side by side with the first's.
        if operation != "PutObject" or request["Bucket"] == "region-0":
            self.calls[operation] += 1
            self.clock.sleep(self.seconds_per_call)
        return self._s3(operation, request) if client == "s3" else self._tree(operation, request)

    def _s3(self, operation, request):
        objects = self.buckets[request["Bucket"]]
        if operation == "PutObject":
            objects[request["Key"]] = request["Body"]
            self.written_at[request["Key"][11:-5]] = self.clock.now()
            return {}
        if operation == "GetObject":
            return {"Body": io.BytesIO(objects[request["Key"]])}
        keys = [key for key in sorted(objects) if key.startswith(request["Prefix"])]
        keys, token = paged(keys, request.get("ContinuationToken"), 1000)
        listed = [{"Key": key, "ETag": hashlib.md5(objects[key]).hexdigest()} for key in keys]
        return {"Contents": listed, "NextContinuationToken": token}

    def _tree(self, operation, request):
        (rate, burst), now = LIMITS[operation], self.clock.now()
        drawn, since = self._drawn.get(operation, (0, now))
        self._drawn[operation] = (drawn := max(0, drawn - (now - since) * rate) + 1), now
        self.deepest_draw = max(self.deepest_draw, drawn / burst)
        if (unit := request.get("ParentId", "r-root")) != "r-root" and unit not in self.parents:
            raise aws_error("ParentNotFoundException")
        if "Accounts" in operation or "Units" in operation:
            nodes = self.parents if operation == "ListAccounts" else self.children[unit]
            nodes = [node for node in nodes if node.isdigit() == ("Accounts" in operation)]
            nodes, token = paged(nodes, request.get("NextToken"), 20)
            listed = [{"Id": node, "Name": node, "State": "ACTIVE"} for node in nodes]
            return {"Accounts": listed, "OrganizationalUnits": listed, "NextToken": token}
        parent = self.parents.get(request.get("ChildId"))
        return {
            "Roots": [{"Id": "r-root"}],
            "Tags": [{"Key": "Id", "Value": request.get("ResourceId")}],
            "Parents": [{"Id": parent, "Type": "ROOT" if parent == "r-root" else "UNIT"}],
            "OrganizationalUnit": {"Name": request.get("OrganizationalUnitId")},
        }
