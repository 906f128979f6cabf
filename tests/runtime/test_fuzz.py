"""Each parser gives a result or its own clear error, whatever it is fed."""

import contextlib
import json
import os

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tagheir.events.triggers import TRIGGERS
from tagheir.events.work import Hint, MalformedMessage
from tagheir.function.hints.message import retry_message
from tagheir.function.messages import read_body
from tagheir.function.sweep.message import sweep_message
from tagheir.function.sweep.state import Sweep, Tally
from tagheir.model import Origin, Ref
from tagheir.model.selection import Scope
from tagheir.policy import Policy, PolicyError, parse_policy, read_policy_file
from tagheir.policy.template import Template, parse_template
from tagheir.tags import marker
from tagheir_simulator import events
from tests.runtime.faults.provenance import marker_claims
from tests.runtime.test_policy import VERSION_1

fuzz = settings(max_examples=int(os.environ.get("TAGHEIR_FAULT_EXAMPLES", "300")))

INSTANCE = "i-0000000a"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3)
    ),
    max_leaves=6,
)
MESSAGES = [
    events.run_instances(INSTANCE),
    events.create_fleet(INSTANCE, INSTANCE),
    events.attach_volume("vol-0000000a", INSTANCE),
    events.state_change(INSTANCE),
    events.create_tags([INSTANCE], {"a": "b"}),
    events.parameter_changed("p"),
    json.loads(json.dumps(retry_message([Hint(Ref("instance", INSTANCE))]))),
    json.loads(json.dumps(sweep_message(Sweep(Scope("asg", ("a",)), tally=Tally(seen=1), hops=1)))),
    *(events.api_call(name, {}, {}, t.service) for t in TRIGGERS for name in t.readers),
]
SYNTAX = st.lists(
    st.sampled_from(
        [*"{}[]:,-?*&!|>'\"%@`#$\\ \n\t\r\x00\x85\ufeff", "${", "---", "\\u", "\\U", "%YAML "]
    )
    | st.text(max_size=3),
    max_size=6,
).map("".join)


def mutated(data, node):
    """The same structure with one part replaced by anything."""
    if not isinstance(node, dict | list) or not node or data.draw(st.integers(0, 5)) == 0:
        return data.draw(JSON)
    copy = node.copy()
    key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    copy[key] = mutated(data, node[key])
    return copy


def reads_or_refuses(read):
    try:
        assert isinstance(read(), Policy | Template)
    except PolicyError as error:
        assert str(error).endswith((".", "?"))


@fuzz
@given(st.data(), st.sampled_from(MESSAGES))
def test_events(data, message):
    with contextlib.suppress(MalformedMessage):
        for work in read_body(json.dumps(mutated(data, message)), "p"):
            assert not isinstance(work, Hint) or Ref.checked(*work.resource)


@fuzz
@given(st.integers(0, len(VERSION_1)), st.integers(0, 30), SYNTAX)
def test_policy_text(position, length, insertion):
    text = VERSION_1[:position] + insertion + VERSION_1[position + length :]
    reads_or_refuses(lambda: parse_policy(text))


@fuzz
@given(st.data())
def test_policy_structure(data):
    text = json.dumps(mutated(data, yaml.load(VERSION_1, yaml.BaseLoader)))
    reads_or_refuses(lambda: parse_policy(text))


@fuzz
@given(st.sampled_from([b"", b"\xff\xfe", b"\xef\xbb\xbf", b"a\x00"]), st.binary(max_size=40))
def test_policy_files(tmp_path, start, rest):
    (tmp_path / "policy").write_bytes(start + rest)
    reads_or_refuses(lambda: parse_policy(read_policy_file(tmp_path / "policy")))


@fuzz
@given(st.lists(SYNTAX | st.sampled_from(["${region", "${tag:", "}", "|", "$$"])).map("".join))
def test_templates(text):
    reads_or_refuses(lambda: parse_template(text))
    assert parse_template(text.replace("$", "$$")).literal == text


# So few characters that keys and values often differ only in where the colon falls.
LOOK_ALIKES = st.text("a:1\u00e9\U0001f600", max_size=3)


@fuzz
@given(
    st.dictionaries(LOOK_ALIKES, st.tuples(LOOK_ALIKES, st.sampled_from(Origin)), min_size=1),
    st.dictionaries(LOOK_ALIKES, LOOK_ALIKES),
)
def test_a_marker_claims_exactly_the_tags_that_nobody_has_edited(ours, edits):
    written = {key: value for key, (value, _) in ours.items()}
    # The same text, cut into key and value at another colon.
    recut = [f"{key}:{value}".rpartition(":")[::2] for key, value in written.items()]
    tags = {**written, **dict(recut), **edits, marker.MARKER_KEY: marker.encode(ours)}
    unedited = {key: origin for key, (value, origin) in ours.items() if tags[key] == value}
    assert marker.written_by_us(tags) == marker_claims("i-1", tags) == unedited
