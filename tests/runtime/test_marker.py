import pytest

from tagheir.model import Origin
from tagheir.tags import marker
from tagheir.tags.marker import MARKER_KEY

OURS = {
    "Team": ("web", Origin.OWNER),
    "Cost": ("0042", Origin.RULE),
    "Ort": ("Zürich", Origin.DEFAULT),
}
TAGS = {key: value for key, (value, _) in OURS.items()}
# Stored format: never edit it.
VERSION_1 = "1:6F4ziDlk0Ntti_x"


def test_version_1_is_written_and_read():
    assert marker.encode(OURS) == VERSION_1
    origins = {key: origin for key, (_, origin) in OURS.items()}
    assert marker.written_by_us({**TAGS, "Other": "x", MARKER_KEY: VERSION_1}) == origins


def test_version_1_records_that_a_value_came_from_a_group():
    assert marker.written_by_us({"Team": "web", MARKER_KEY: "1:RbaNX"}) == {"Team": Origin.GROUP}


def test_version_1_can_hold_a_trace_which_claims_no_tag():
    assert marker.encode({}, Origin.GROUP) == "1:NzI8l"
    assert marker.origins({MARKER_KEY: "1:NzI8l"}) == {Origin.GROUP}
    assert marker.written_by_us({**TAGS, MARKER_KEY: "1:NzI8l"}) == {}


def test_an_edited_value_is_no_longer_ours():
    assert set(marker.written_by_us({**TAGS, "Team": "api", MARKER_KEY: VERSION_1})) == {
        "Cost",
        "Ort",
    }


def test_49_tags_and_a_trace_fit_in_a_load_balancers_value():
    ours = {f"k{n}": ("v", Origin.RULE) for n in range(49)}
    assert len(marker.encode(ours, Origin.GROUP)) <= 255


@pytest.mark.parametrize("value", ["", "yes", VERSION_1[:-1], "2" + VERSION_1[1:], VERSION_1 + "!"])
def test_a_damaged_or_later_marker_claims_nothing(value):
    assert marker.written_by_us({**TAGS, MARKER_KEY: value}) == {}


def test_a_forged_marker_cannot_claim_a_protected_key():
    forged = marker.encode({"KubernetesCluster": ("prod", Origin.OWNER)})
    assert marker.written_by_us({"KubernetesCluster": "prod", MARKER_KEY: forged}) == {}
