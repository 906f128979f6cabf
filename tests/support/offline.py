"""The settings that keep boto3 and cdk away from any real account."""

import os
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REGION = "eu-west-1"
ACCOUNT = "123456789012"


def offline_environment(endpoint=None):
    """With no endpoint, only for moto in this process."""
    foreign = (
        "AWS_",
        "CDK_",
        "TAGHEIR_POLICY",
        "TAGHEIR_QUEUE",
        "TAGHEIR_CLUSTERS",
        "TAGHEIR_READ",
        "TAGHEIR_STATE",
        "TAGHEIR_WRITABLE",
    )
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(foreign)
    }
    environment |= {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "CDK_DISABLE_CLI_TELEMETRY": "true",
        "CDK_DISABLE_VERSION_CHECK": "true",
        "JSII_SILENCE_WARNING_DEPRECATED_NODE_VERSION": "1",
    }
    if endpoint:
        environment |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ENDPOINT_URL_S3": endpoint}
    return environment


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def dead_endpoint():
    return f"http://127.0.0.1:{free_port()}"


def require(path, what):
    """Skips the test if `path` is missing, or in CI fails it."""
    if not path.exists():
        (pytest.fail if os.environ.get("TAGHEIR_NO_SKIPS") else pytest.skip)(f"needs {what}")
    return path


def captured(name):
    """Public captures and CRDs, which are not ours to commit."""
    folder = Path(os.environ.get("TAGHEIR_TEST_DATA") or ROOT.parent / "shared" / "data")
    what = f"captured data ({name}); point TAGHEIR_TEST_DATA at it"
    # A machine with no such folder may skip even in CI. One that has it must have all of it.
    if not folder.exists() and not os.environ.get("TAGHEIR_TEST_DATA"):
        pytest.skip(f"needs {what}")
    return require(folder / name, what)
