"""A pass through an organization that is too large for one run."""

import json

import pytest

from tagheir.publisher import publisher
from tagheir.publisher.accounts import PROGRESS_KEY
from tagheir_simulator.replies import aws_error
from tests.support.publishing import LargeOrganization

# A fixed sample of the stored format.
PROGRESS = {
    "format": "tagheir-progress",
    "version": 1,
    "units": [[["ou-gone", "Gone"], ["r-root", "Root"]], [["ou-1", "ou-1"], ["r-root", "Root"]]],
    "after": "000000000001",
    "buckets": ["region-0", "region-1"],
}


@pytest.mark.parametrize("units", [1, 60])
def test_each_run_minds_its_deadline_and_goes_on_where_the_last_stopped(monkeypatch, units):
    monkeypatch.setattr(publisher, "RUN_SECONDS", 40)
    organization, counts = LargeOrganization(300, units), [0]
    while counts[-1] < 300:
        assert organization.run(may_begin=len(counts) == 1) < 42
        counts.append(len(organization.published("region-1")))
        assert counts[-1] > counts[-2]
    assert len(counts) > 3
    organization.run(may_begin=False)
    before = organization.calls["ListTagsForResource"]
    # Only the units above the one that is under way are read twice.
    assert before <= 300 + units + 3 * len(counts)
    organization.run(may_begin=False)
    assert (organization.calls["ListTagsForResource"], organization.errors) == (before, [])


def test_a_new_account_goes_before_the_rest_of_a_pass(monkeypatch):
    organization = LargeOrganization(600, 20)
    organization.run()
    monkeypatch.setattr(publisher, "RUN_SECONDS", 20)
    organization.run()
    organization.add("999999999999", "ou-10")
    organization.run(may_begin=False)
    document = json.loads(organization.buckets["region-1"]["accounts/1/999999999999.json"])
    assert [level["name"] for level in document["levels"]] == ["9" * 12, "ou-10", "ou-0", "Root"]


def test_stored_progress_is_followed_past_a_unit_that_is_gone():
    organization = LargeOrganization(6, 2)
    organization.buckets["region-0"][PROGRESS_KEY] = json.dumps(PROGRESS).encode()
    organization.run(may_begin=False)
    assert (organization.published(), organization.errors) == ({f"{3:012}", f"{5:012}"}, [])


@pytest.mark.parametrize("stored", ["", "[]", json.dumps(PROGRESS | {"version": 2})])
def test_progress_that_cannot_be_read_starts_the_pass_again(stored):
    organization = LargeOrganization(6, 2)
    organization.buckets["region-0"][PROGRESS_KEY] = stored.encode()
    organization.run()
    assert len(organization.published()) == 6


def test_however_fast_aws_answers_the_calls_keep_to_half_of_each_burst():
    organization = LargeOrganization(200, 40, seconds_per_call=0)
    organization.run()
    assert organization.deepest_draw <= 0.5


def test_a_region_that_is_added_in_the_middle_of_a_pass_gets_every_account():
    organization = LargeOrganization(6, 2, regions=3)
    organization.buckets["region-0"][PROGRESS_KEY] = json.dumps(PROGRESS).encode()
    organization.run()
    assert len(organization.published("region-2")) == 6


def test_a_throttled_unit_waits_for_the_next_run(monkeypatch):
    organization = LargeOrganization(6, 2)
    answer = organization._tree

    def throttled(operation, request):
        if operation == "ListOrganizationalUnitsForParent":
            raise aws_error("TooManyRequestsException")
        return answer(operation, request)

    with monkeypatch.context() as patch:
        patch.setattr(organization, "_tree", throttled)
        organization.run()
    assert len(organization.errors) == 1
    organization.run(may_begin=False)
    assert (len(organization.published()), organization.errors) == (6, [])
