"""Watches what the second release added, through the public surface alone."""

import contextlib
import copy
import csv
import functools
import io
import json
import os
import tempfile
from pathlib import Path
from unittest import mock

from tagheir.publisher.handler import handler as publisher
from tagheir_simulator import events
from tagheir_simulator.account import ACCOUNT_ID, REGION
from tests.release import observe
from tests.release.observe import SWEEP
from tests.release.second.estate import Estate
from tests.support.bills import Charge, with_commitments, write_bill
from tests.support.organization import SimulatedOrganization

FOLDER = Path(__file__).parent
POLICIES = sorted({path.stem for path in FOLDER.glob("policies/*.yaml")} - {"member"})
PERSON = {"type": "IAMUser", "arn": f"arn:aws:iam::{ACCOUNT_ID}:user/pat", "userName": "pat"}
MEMBER = {"TAGHEIR_POLICY_URL": "s3://tables/policy/1/policy.yaml"}


class Observer(observe.Observer, Estate):
    """With the policy pushed as a user would push it, unless that is None."""

    policies = FOLDER / "policies"

    def __init__(self, policy, cluster, **settings):
        super().__init__(None, cluster)
        self._policy, self._settings = policy, {"TAGHEIR_TABLE_BUCKET": "tables", **settings}
        self._organization = SimulatedOrganization()
        self._organization.add("ou-work", "Workloads", tags={"Env": "prod"})
        self._organization.add(ACCOUNT_ID, "shop", "ou-work", {"CostCenter": "1000"})

    def __enter__(self):
        super().__enter__()
        self._patches.enter_context(mock.patch.dict(os.environ, self._settings))
        self.folder = Path(self._patches.enter_context(tempfile.TemporaryDirectory()))
        self._patches.enter_context(contextlib.chdir(self.folder))
        if self._policy:
            pushed = self.command(f"policy push {{policies}}/{self._policy}.yaml --yes")
            assert pushed.exit_code == 0, pushed.output
        return self

    def _answer(self, client, operation, request):
        if operation == "PutObject":
            self.account.objects[request["Bucket"], request["Key"]] = request["Body"]
            self.account.object_metadata |= request.get("Metadata", {})
            return {}
        if operation == "ListObjectsV2":
            return {}
        is_organizations = client.meta.service_model.service_name == "organizations"
        if is_organizations and operation != "DescribeEffectivePolicy":
            return self._organization.about_itself(operation, next(iter(request.values()), None))
        return super()._answer(client, operation, request)

    @property
    def published(self):
        """The parameter's text, and what is in the stack's bucket."""
        objects = self.account.objects.items()
        files = {key: data.decode() for (bucket, key), data in objects if bucket == "tables"}
        return {"parameter": self.account.policies[-1], "bucket": dict(sorted(files.items()))}

    def receive(self, published):
        self.account.policies.append(published["parameter"])
        self.account.object_metadata["policy-version"] = "1"
        self.account.objects |= {("tables", k): v.encode() for k, v in published["bucket"].items()}

    def run_publisher(self):
        with (
            mock.patch.dict(os.environ, {"TAGHEIR_BUCKETS": f"{REGION}=tables"}),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            publisher({}, None)

    @property
    def moment(self):
        """All that the function has left behind so far."""
        state = copy.deepcopy(self.account.state)
        return {"time": self.account.clock.now(), "tags": self.tags, "state": state}

    def return_to(self, moment):
        self.restore(moment["tags"])
        self.account.clock.time, self.account.state = moment["time"], copy.deepcopy(moment["state"])

    def creation(self):
        """The event by which a person launched one of the instances."""
        event = events.run_instances(self.ids["misspelt"], userIdentity=PERSON)
        return event | {"id": "an-event", "time": "2027-02-14T08:00:00Z"}

    def strip(self):
        self.account.resources[self.ids["web root"]].tags.clear()

    def write_bill(self):
        ours = [Charge(name, "2.5") for name in self.ids.values()]
        write_bill(self.folder / "bill.csv", [*with_commitments(), *ours], "cur2")


def policy_results(policy, cluster):
    with Observer(policy, cluster) as estate:
        estate.drain(estate.creation())
        first = estate.drain(SWEEP)
        estate.change()
        return {"first": first, "changed": estate.drain(SWEEP)}


@functools.cache
def _after_a_sweep(cluster):
    with Observer("every-field", cluster) as estate:
        return estate.published, estate.drain(SWEEP)


def command_result(line, cluster):
    published, tags = _after_a_sweep(cluster)
    with Observer(None, cluster) as estate:
        estate.receive(published)
        estate.restore(tags)
        estate.change()
        if line.startswith("cost"):
            estate.write_bill()
        (estate.folder / "tags.json").write_text('{"tags": {"site": {"tag_value": ["lab"]}}}')
        *earlier, last = line.split(" && ")
        for each in earlier:
            estate.command(each)
        result = estate.command(last)
    observed = {"exit": result.exit_code}
    if "--output json" in last and result.stdout:
        observed["fields"] = sorted(set(observe.fields_of(json.loads(result.stdout))))
    if "--output csv" in last and result.stdout:
        observed["columns"] = next(csv.reader(io.StringIO(result.stdout)))
    return observed


def changes_planned(estate, flags):
    document = json.loads(estate.command(f"plan {flags} --output json").stdout)
    changes = {r["id"]: {c["key"]: c["new"] for c in r["changes"]} for r in document["resources"]}
    return {name: changes.get(its_id, {}) for name, its_id in estate.ids.items()}


def stack_names():
    """Each template's logical ids, outputs and parameters, and its functions' variables."""
    from tests.support.stacks import rollout, synthesized

    with_options = synthesized(table_bucket="true", create_trail="true", clusters="prod")
    paths = [synthesized().path, with_options.path, *rollout().paths]
    names = ("stack", "stack with options", "hub", "other hub", "rollout", "member")
    templates = {name: json.loads(p.read_text()) for name, p in zip(names, paths, strict=True)}
    return {name: sorted(_names_in(template)) for name, template in templates.items()}


def _names_in(template):
    for name, resource in template["Resources"].items():
        yield f"{resource['Type']} {name}"
        environment = resource.get("Properties", {}).get("Environment", {})
        yield from (f"variable {each}" for each in environment.get("Variables", ()))
    yield from (f"output {name}" for name in template.get("Outputs", ()))
    yield from (f"parameter {name}" for name in template.get("Parameters", ()))
