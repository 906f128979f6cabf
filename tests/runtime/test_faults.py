"""The whole handler under faults: nothing is harmed meanwhile, and one sweep puts all right."""

import contextlib
import hashlib
import io
import itertools
import json
import os
from collections import Counter
from functools import partial
from unittest import mock

import pytest
from botocore.exceptions import ReadTimeoutError
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tagheir.aws import walk
from tagheir.function import sweep
from tagheir.function.batch import handle
from tagheir.policy import parse_policy
from tagheir.policy.files import PolicyFile
from tagheir.policy.pins import with_pins
from tagheir_simulator import events
from tagheir_simulator.account import ACCOUNT_ID
from tagheir_simulator.function import SETTINGS, Context, new_container, publish, sqs_batch
from tagheir_simulator.replies import aws_error
from tests.support import reference_model
from tests.support.drivers import SWEEP, Simulation
from tests.support.interleaver import Interleaver
from tests.support.reference_model import ALIAS, ALIASED, LOOKED_UP, MARKER

KEYS = st.sampled_from(["Team", "Env", "Cost"])
GROUPS = st.sampled_from(["a", "b"])
SOURCES = ("a", "b", "rule", "default", "template", "disk", "changed", "racing")
PICK = st.integers(0, 50)
EVERY_KIND = tuple(f"{prefix}-" for prefix in reference_model.KINDS)


def tags(prefix, min_size=0):
    values = st.sampled_from([f"{prefix}-1", f"{prefix}-2", "same"])
    return st.dictionaries(KEYS, values, min_size=min_size)


MATCHES = st.sampled_from([{}, {"resource": "instance"}, {"resource": "volume"}, {"asg": "a"}])
RULES = st.fixed_dictionaries({"match": MATCHES, "tags": tags("rule", min_size=1)})
POLICIES = st.fixed_dictionaries(
    {
        "defaults": tags("default"),
        "rules": st.lists(
            RULES | RULES | st.just({"match": {"asg": "b"}, "skip": True}), max_size=2
        ),
        "enforce": st.lists(KEYS, max_size=1),
        "prune": st.booleans(),
    }
)
VALUES = ["same", *(f"{source}-{n}" for source in SOURCES for n in (1, 2))]
VERSION_2 = st.fixed_dictionaries(
    {
        "version": st.just(2),
        "fallbacks": st.lists(RULES, max_size=1),
        "sheet": st.lists(st.sampled_from(["0001", "0002", None]), min_size=8, max_size=8).map(
            lambda cells: (
                {"none": "0"} | {t: c for t, c in zip(VALUES, cells * 3, strict=False) if c}
            )
        ),
        "environments": st.sampled_from([VALUES, VALUES[::2], VALUES[1::2]]),
    }
)
FAULTS = st.dictionaries(
    st.integers(0, 14),
    st.sampled_from(["throttle", "5xx", "timeout", "lost reply", "denied", "crash"]),
    max_size=3,
)


def publish_policy(account, policy):
    """Turns the model's short form of a version 2 policy into the real one, with its table."""
    fields = {key: value for key, value in policy.items() if key not in ("sheet", "environments")}
    fields["resources"], files = list(reference_model.KINDS.values()), {}
    if policy.get("version") == 2:
        fields["keys"] = {
            ALIASED: {"aliases": [ALIAS]},
            "Env": {"values": policy["environments"]},
            LOOKED_UP: {"placeholders": ["unallocated"]},
        }
        fields["tables"] = {"finance": {"file": "sheet.csv", "by": {"Team": "${tag:Team}"}}}
        fields["rules"] = [*policy["rules"], {"tags": {LOOKED_UP: "${table:finance.Centre}"}}]
        fields["defaults"] = policy["defaults"] | {LOOKED_UP: "unallocated"}
        data = "\n".join(map(",".join, [("Team", "Centre"), *policy["sheet"].items()])).encode()
        files[hashlib.sha256(data).hexdigest()] = data
    text = with_pins(json.dumps(fields), dict(zip(["finance"], files, strict=False)))
    publish(account, PolicyFile(text, parse_policy(text), files))


class Crash(BaseException):
    """The process dies, so no handler of errors runs."""


class Worker:
    """One of Lambda's containers, which keeps its memory until it crashes."""

    def __init__(self, clock):
        self._clock, self.backend = clock, None
        self.restart()

    def restart(self):
        self.container = new_container(lambda *call: self.backend(*call), self._clock)


@contextlib.contextmanager
def one_small_step_an_invocation(simulation):
    with (
        mock.patch.object(sweep, "SLICE_SECONDS", 0),
        mock.patch.object(walk, "PAGE_RESOURCES", 1),
        mock.patch.object(simulation.strict, "page_size", 1),
    ):
        yield


class AccountUnderFaults(RuleBasedStateMachine):
    @initialize(
        policy=POLICIES,
        more=st.just({}) | VERSION_2,
        a=tags("a"),
        b=tags("b"),
        own=tags("template"),
        disk=tags("disk"),
    )
    def deploy(self, policy, more, a, b, own, disk):
        self.simulation = simulation = Simulation()
        self.account, self.policy = simulation.account, policy | more
        publish_policy(self.account, self.policy)
        if more:
            a = {ALIAS if key == ALIASED else key: value for key, value in a.items()}
        self.account.groups |= {
            "a": a | {"KubernetesCluster": ""},
            "b": b | {"karpenter.sh/x": "y", "maid_status": "delete"},
        }
        self.template = self.account.add_template("t", own, {"volume": disk})
        self.queue, self.serial = [], itertools.count()
        # The values that tagheir put in place, by resource and key.
        self.written = {}
        # The design's two accepted races.
        self.edited_in_flight, self.overlapped = set(), set()
        self.in_flight, self.harm = 0, []
        # Set while nothing is failing or changing, so that the model knows what a read would show.
        self.is_calm = False
        self.workers = [Worker(self.account.clock) for _ in range(2)]
        api = simulation.strict.backend
        simulation.strict.backend = lambda *call: self.audit(*call) or api(*call)
        self.launch("a", True, True)

    def audit(self, client, operation, request):
        if operation not in ("CreateTags", "DeleteTags"):
            return
        for name, tag in itertools.product(request["Resources"], request["Tags"]):
            key, value = tag["Key"], tag["Value"]
            old = (self.simulation.strict.tags_of(name) or {}).get(key)
            if reference_model.is_never_inherited(key):
                self.harm.append(f"{operation} sent the key {key}")
            if (
                name in self.account.resources
                and self.account.resources[name].owner_id != ACCOUNT_ID
            ):
                self.harm.append(f"{operation} named another account's {name}")
            if self.in_flight > 1:
                self.overlapped.add(name)
            deleting = operation == "DeleteTags"
            if key == MARKER or (old != value if deleting else old == value):
                continue
            foreign = old is not None and self.written.get((name, key)) != old
            enforced = key in self.policy["enforce"] and not deleting
            if foreign and not enforced and (name, key) not in self.edited_in_flight:
                self.harm.append(f"{operation} hit somebody else's {key}={old} on {name}")
            if old is not None and self.is_calm:
                right = reference_model.expected_tags(self.account, self.policy, name).get(key)
                if right != (None if deleting else value):
                    self.harm.append(f"{operation} replaced {key}={old} on old knowledge")
            self.written[name, key] = value

    def live(self, *prefixes):
        resources = [r for r in self.account.resources.values() if r.owner_id == ACCOUNT_ID]
        return [
            resource
            for resource in resources
            if resource.id.startswith(prefixes) and not resource.terminated
        ]

    def pick(self, number, *prefixes):
        candidates = self.live(*prefixes)
        return candidates[number % len(candidates)]

    @rule(group=GROUPS | st.none(), from_template=st.booleans(), bare=st.booleans())
    def launch(self, group, from_template, bare):
        group = group if group in self.account.groups else None
        template = self.template if from_template and self.account.templates else None
        instance = self.account.launch(group, template, bare=bare)
        self.queue += [events.run_instances(instance), events.state_change(instance)]

    @rule(attach_to=PICK | st.none())
    def create_volume(self, attach_to):
        volume = self.account.create_volume()
        self.queue.append(events.create_volume(volume))
        if attach_to is not None:
            self.attach(volume, attach_to)

    @precondition(lambda self: self.live("vol-"))
    @rule(of=PICK)
    def create_snapshot(self, of):
        snapshot = self.account.create_snapshot(self.pick(of, "vol-").id)
        self.queue.append(events.api_call("CreateSnapshot", {}, {"snapshotId": snapshot}))

    @rule(of=PICK, own=tags("disk"))
    def create_image(self, of, own):
        image = self.account.create_image(self.pick(of, "i-").id, own)
        self.queue.append(events.image_available(image))

    @rule(on=PICK | st.none())
    def allocate_address(self, on):
        address = self.account.create_address(on and self.pick(on, "i-", "eni-").id)
        self.queue.append(events.api_call("AllocateAddress", {}, {"allocationId": address}))

    @precondition(lambda self: self.live("vol-", "ami-"))
    @rule(which=PICK)
    def delete_a_volume_or_an_image(self, which):
        name = self.pick(which, "vol-", "ami-").id
        self.account.detach(name)
        del self.account.resources[name]

    @rule(child=PICK, to=PICK | st.none())
    def move(self, child, to):
        name = self.pick(child, "vol-", "eni-").id
        self.account.detach(name)
        if to is not None:
            self.attach(name, to)

    def attach(self, name, to):
        instance = self.pick(to, "i-").id
        self.account.attach(name, instance)
        self.account.resources[name].dies_with_instance = False
        event = events.attach_volume if name.startswith("vol-") else events.attach_interface
        self.queue.append(event(name, instance))

    @precondition(lambda self: len(self.live("i-")) > 1)
    @rule(which=PICK)
    def terminate(self, which):
        self.account.terminate(self.pick(which, "i-").id)

    @rule(which=PICK, key=KEYS, remove=st.booleans())
    def edit_by_hand(self, which, key, remove):
        resource = self.pick(which, *EVERY_KIND)
        resource.tags.pop(key, None)
        if not remove:
            resource.tags[key] = f"hand-{next(self.serial)}"
        if self.in_flight:
            self.edited_in_flight.add((resource.id, key))
        self.queue.append(events.create_tags([resource.id], {key: ""}))

    @rule(which=PICK, key=KEYS)
    def edit_and_return_to_our_value(self, which, key):
        resource = self.pick(which, *EVERY_KIND)
        if key not in reference_model.claimed(resource.tags) or self.is_skipped(resource):
            return
        ours, resource.tags[key] = resource.tags[key], "for a while"
        self.faults_stop_and_one_sweep_runs()
        if resource.tags[key] == "for a while":
            resource.tags[key] = ours
            self.written.pop((resource.id, key))

    def is_skipped(self, resource):
        return reference_model.offers_for(self.account, self.policy, resource) is None

    @rule(which=PICK, with_marker=st.booleans(), by_event=st.booleans())
    def a_controller_keeps_stripping(self, which, with_marker, by_event):
        self.faults_stop_and_one_sweep_runs()
        # The first sweep that the table sees under a policy expects to find untagged resources.
        self.simulation.cold_start()
        self.simulation.drain(SWEEP)
        resource, put_back = self.pick(which, *EVERY_KIND), Counter()
        by_event &= resource.id.startswith("i-")
        # A value that takes the place of one whose owner is gone is new, and is not "put back".
        had = set()
        for _ in range(4):
            had |= resource.tags.items()
            for key in [*reference_model.claimed(resource.tags), *[MARKER] * with_marker]:
                resource.tags.pop(key, None)
            expected = reference_model.expected_tags(self.account, self.policy, resource.id)
            self.simulation.cold_start()
            run = self.simulation.drain(
                events.create_tags([resource.id], {}) if by_event else SWEEP
            )
            put_back.update(
                had & {(k, resource.tags[k]) for k in reference_model.claimed(resource.tags)}
            )
            fights = {
                line["key"] for line in run.logged("fight") if line["resource_id"] == resource.id
            }
            assert fights == expected.keys() - resource.tags.keys()
        assert max(put_back.values(), default=0) <= 2

    @rule()
    def a_participant_uses_the_shared_vpc(self):
        interface = self.account.create_interface("")
        self.account.resources[interface].owner_id = "210987654321"
        self.queue.append(events.create_interface(interface))

    @rule(for_good=st.booleans())
    def lose_the_state_table(self, for_good):
        self.account.state.clear()
        if for_good:
            for operation in ("BatchGetItem", "BatchWriteItem", "PutItem"):
                self.simulation.strict.fail(operation, "timeout")

    @rule(
        change=st.tuples(GROUPS, tags("meanwhile", min_size=1)),
        worker=st.integers(0, 1),
        steps=st.integers(1, 4),
    )
    def an_owner_changes_under_a_slow_sweep(self, change, worker, steps):
        """The sweep remembers the owner as it was, while another worker follows the change."""
        self.account.clock.sleep(600)
        sweeping, later = [SWEEP], self.queue
        for step in range(8):
            self.queue = []
            if step == steps:
                self.change_group(*change)
                batch, self.queue = self.queue, []
                self.invoke([(batch, {})], [], first_worker=1 - worker)
                later, self.queue = later + self.queue, []
            with one_small_step_an_invocation(self.simulation):
                self.invoke([(sweeping, {})], [], first_worker=worker)
            sweeping = self.queue
        self.queue = later + sweeping

    def an_owner_changes_twice_with_no_event(self):
        """No event makes the sweep forget the first change, which it must still not write."""
        self.account.groups["a"], self.queue = {"Team": "changed-1"}, [SWEEP]
        with one_small_step_an_invocation(self.simulation):
            while self.queue:
                batch, self.queue = self.queue, []
                self.invoke([(batch, {})], [])
                self.account.groups["a"] = {"Team": "changed-2"}

    @rule(name=GROUPS, new=tags("changed") | tags("changed") | st.none())
    def change_group(self, name, new):
        if new is None:
            self.account.groups.pop(name, None)
        else:
            self.account.groups[name] = new | {"karpenter.sh/x": "y"}
        self.queue.append(events.group_tags_changed(name))

    @rule(which=PICK)
    def leave_group(self, which):
        self.pick(which, "i-").tags.pop(reference_model.GROUP, None)

    @precondition(lambda self: self.account.templates)
    @rule(new=tags("template") | st.none())
    def change_template(self, new):
        if new is None:
            self.account.templates.clear()
        else:
            self.account.templates[self.template].tags = new
        self.queue.append(events.create_tags([self.template], {}))

    @precondition(lambda self: self.policy.get("version") == 2)
    @rule(which=PICK, value=st.sampled_from(VALUES))
    def set_an_alias_by_hand(self, which, value):
        resource = self.pick(which, *EVERY_KIND)
        resource.tags[ALIAS] = value
        self.queue.append(events.create_tags([resource.id], {ALIAS: value}))

    @rule(policy=POLICIES, more=st.just({}) | VERSION_2)
    def change_policy(self, policy, more):
        """A policy may move to version 2, and then stays there."""
        self.policy = self.policy | policy | more
        publish_policy(self.account, self.policy)
        self.queue.append(events.parameter_changed(SETTINGS.parameter))

    @rule(faults=FAULTS, hidden=st.lists(PICK, max_size=2), order=st.lists(PICK, max_size=8))
    def deliver(self, faults, hidden, order):
        """Some messages come twice, in any order; the rest are lost."""
        batch = [self.queue[number % len(self.queue)] for number in order if self.queue]
        self.queue = []
        self.invoke([(batch, faults)], hidden)

    @rule(faults=FAULTS, hidden=st.lists(PICK, max_size=1))
    def deliver_all_and_sweep(self, faults, hidden):
        batch, self.queue = [*self.queue, SWEEP], []
        self.invoke([(batch, faults)], hidden)

    @rule(
        faults=st.tuples(FAULTS, FAULTS),
        switches=st.lists(st.booleans(), min_size=10, max_size=40),
        edit=st.tuples(PICK, KEYS, st.booleans()),
        change=st.tuples(GROUPS, tags("racing")),
        slowly=st.booleans(),
    )
    def deliver_twice_at_once(self, faults, switches, edit, change, slowly):
        def meanwhile():
            self.edit_by_hand(*edit)
            self.change_group(*change)

        batches, self.queue = ([*self.queue, SWEEP], [SWEEP]), []
        with one_small_step_an_invocation(self.simulation) if slowly else contextlib.nullcontext():
            self.invoke(list(zip(batches, faults, strict=True)), [], switches, meanwhile)

    def invoke(self, invocations, hidden, switches=(), *others, first_worker=0):
        self.is_calm = not (hidden or others or any(faults for _, faults in invocations))
        interleaver, strict = Interleaver(switches), self.simulation.strict
        strict.invisible = {self.pick(number, *EVERY_KIND).id for number in hidden}

        def invocation(worker, batch, faults):
            numbers = itertools.count()

            def call(*request):
                interleaver.pause()
                fault = faults.get(next(numbers))
                reply = strict(*request) if fault in (None, "lost reply") else None
                if fault:
                    raise error_for(fault)
                return reply

            self.in_flight += 1
            worker.backend = call
            try:
                reply = handle(sqs_batch(batch), Context(self.account.clock), worker.container)
                self.queue += [batch[int(f["itemIdentifier"])] for f in reply["batchItemFailures"]]
            except Crash:
                self.queue += batch
                worker.restart()
            self.in_flight -= len(invocations) == 1

        with contextlib.redirect_stdout(io.StringIO()) as log:
            tasks = zip(self.workers[first_worker:], invocations, strict=False)
            interleaver.run(*(partial(invocation, w, *given) for w, given in tasks), *others)
        self.queue += self.simulation.take_queued()
        self.is_calm = False
        self.in_flight, self.edited_in_flight, strict.invisible = 0, set(), set()
        assert self.harm == []
        # The handler turns any exception into a failed message; only AWS's are expected.
        names = {json.loads(line).get("exception_name") for line in log.getvalue().splitlines()}
        assert names <= {None, "AwsError"}

    @rule()
    def faults_stop_and_one_sweep_runs(self):
        simulation, resources = self.simulation, self.live(*EVERY_KIND)
        # Sweeps that are under way or waiting must all come to an end.
        assert simulation.drain(*(m for m in self.queue if m.get("action") == "sweep")).failed == []
        # A day later, tagheir tries again where it had given up a fight.
        self.account.clock.sleep(25 * 3600)
        for resource in resources:
            wrote = {k for k, v in resource.tags.items() if self.written.get((resource.id, k)) == v}
            claimed = set(reference_model.claimed(resource.tags))
            assert claimed <= wrote
            assert claimed == wrote or resource.id in self.overlapped
        expected = {
            t.id: reference_model.expected_tags(self.account, self.policy, t.id) for t in resources
        }
        self.queue = []
        assert simulation.drain(SWEEP).failed == []
        assert {
            t.id: {k: v for k, v in t.tags.items() if k != MARKER} for t in resources
        } == expected
        writes = len(simulation.strict.writes)
        simulation.drain(SWEEP)
        assert simulation.strict.writes[writes:] == []
        simulation.strict.failures.clear()
        self.account.clock.sleep(25 * 3600)
        assert self.harm == []

    def teardown(self):
        if hasattr(self, "simulation"):
            self.faults_stop_and_one_sweep_runs()


def error_for(fault):
    return {
        "throttle": aws_error("RequestLimitExceeded", status=503),
        "5xx": aws_error("InternalError", status=500),
        "denied": aws_error("UnauthorizedOperation", status=403),
        "crash": Crash(),
    }.get(fault, ReadTimeoutError(endpoint_url="http://127.0.0.1"))


SETTLE = ("faults_stop_and_one_sweep_runs",)
# Sequences that random steps reach too seldom to rely on, each with its additions to the policy.
STORIES = {
    "a group is deleted": ({"prune": True}, [SETTLE, ("change_group", "a", None)]),
    "a group drops a key": (
        {"prune": True},
        [SETTLE, ("change_group", "a", {"Env": "a-2"}), SETTLE],
    ),
    "an enforced key is set by hand": ({"enforce": ["Team"]}, [("edit_by_hand", 0, "Team", False)]),
    "another key is": ({}, [SETTLE, ("edit_by_hand", 0, "Team", False)]),
    "an edit returns": ({}, [SETTLE, ("edit_and_return_to_our_value", 0, "Team")]),
    "a controller strips": ({}, [("a_controller_keeps_stripping", 0, True, False)]),
    "strangers": (
        {"defaults": {"Cost": "same"}},
        [
            ("launch", "b", False, True),
            ("create_volume", None),
            ("a_participant_uses_the_shared_vpc",),
        ],
    ),
    "a snapshot outlives its volume, and then its image": (
        {
            "prune": True,
            "version": 2,
            "fallbacks": [],
            "sheet": {"none": "0"},
            "environments": VALUES,
        },
        [
            ("edit_by_hand", 1, "Team", False),
            ("create_image", 0, {"Cost": "disk-1"}),
            ("allocate_address", 2),
            SETTLE,
            ("delete_a_volume_or_an_image", 0),
            SETTLE,
            ("change_group", "a", {"Team": "changed-1", "Env": "changed-2"}),
            SETTLE,
            ("delete_a_volume_or_an_image", 0),
        ],
    ),
    "the key that a table is read by goes from a snapshot whose volume is gone": (
        {
            "prune": True,
            "version": 2,
            "defaults": {"Team": "default-1"},
            "sheet": {"default-1": "0001"},
            "environments": VALUES,
        },
        [
            ("change_group", "a", {}),
            ("create_image", 0, {}),
            SETTLE,
            ("delete_a_volume_or_an_image", 0),
            ("change_policy", {"defaults": {}}, {}),
        ],
    ),
    "one edit prunes a key and starts to read a table by it": (
        {"prune": True, "defaults": {"Team": "default-1"}},
        [
            ("create_volume", None),
            SETTLE,
            (
                "change_policy",
                {"defaults": {}},
                {"version": 2, "sheet": {"default-1": "0001"}, "environments": VALUES},
            ),
        ],
    ),
    "an owner changes unannounced": (
        {},
        [("launch", "a", False, True), SETTLE, ("an_owner_changes_twice_with_no_event",)],
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_a_chosen_sequence(story):
    additions, steps = STORIES[story]
    policy = {"defaults": {}, "rules": [], "enforce": [], "prune": False} | additions
    machine = AccountUnderFaults()
    machine.deploy(policy, {}, a={"Team": "a-1", "Env": "a-2"}, b={}, own={}, disk={})
    for name, *arguments in (*steps, SETTLE):
        getattr(machine, name)(*arguments)


TestUnderFaults = AccountUnderFaults.TestCase
TestUnderFaults.settings = settings(
    max_examples=int(os.environ.get("TAGHEIR_FAULT_EXAMPLES", "150")),
    stateful_step_count=30,
    phases=[Phase.generate] if os.environ.get("TAGHEIR_NO_SHRINKING") else list(Phase),
    report_multiple_bugs=False,
)
