import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.offline import offline_environment

# Before anything imports boto3 or the CDK.
_offline = offline_environment() | {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}
os.environ.clear()
os.environ.update(_offline)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def world(monkeypatch):
    from moto import mock_aws

    from tests.support.world import World

    with mock_aws(config={"core": {"reset_boto3_session": False}}):
        world = World(monkeypatch)
        world.set_policy("version: 1")
        yield world


@pytest.fixture
def simulation():
    from tests.support.harness import Simulation

    return Simulation()
