"""Builds the function's asset from what is installed: pure Python, with no Docker or network."""

import atexit
import importlib.metadata
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tagheir.aws.calls import CALLS, GET_CALLER_IDENTITY

PYTHON_VERSION = "3.14"

# Each module, and the distribution whose licence goes with it. The runtime's own boto3 may be
# too old to know IncludeManagedResources.
_MODULES = {
    "tagheir": None,
    "aws_lambda_powertools": "aws-lambda-powertools",
    "boto3": "boto3",
    "botocore": "botocore",
    "dateutil": "python-dateutil",
    "fastjsonschema": "fastjsonschema",
    "jmespath": "jmespath",
    "s3transfer": "s3transfer",
    "six": "six",
    "typing_extensions": "typing-extensions",
    "urllib3": "urllib3",
    "yaml": "PyYAML",
}
_SERVICES = {call.client for call in (*CALLS, GET_CALLER_IDENTITY)}
# PyYAML falls back to Python where its C extension, built for this machine, is missing.
_JUNK = shutil.ignore_patterns("__pycache__", "*.pyc", "*.so", "*.pyd", "examples-*.json")


@cache
def asset_directory() -> str:
    target = Path(tempfile.mkdtemp(prefix="tagheir-asset-"))
    atexit.register(shutil.rmtree, target, ignore_errors=True)
    target.chmod(0o755)
    for module, distribution in _MODULES.items():
        _copy_module(module, target)
        if distribution:
            _copy_licences(distribution, target / "licences" / distribution)
    _compile(target)
    return str(target)


def _copy_module(name: str, target: Path) -> None:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise RuntimeError(f"{name} is not installed. Reinstall tagheir with its dependencies.")
    origin = Path(spec.origin)
    if origin.name == "__init__.py":
        shutil.copytree(
            origin.parent, target / name, ignore=_unwanted, copy_function=shutil.copyfile
        )
    else:
        shutil.copyfile(origin, target / origin.name)


def _unwanted(directory: str, names: list[str]) -> set[str]:
    """Junk, and the models of the hundreds of services that the function never calls."""
    path = Path(directory)
    if path.name == "data" and path.parent.name in ("boto3", "botocore"):
        return {name for name in names if (path / name).is_dir() and name not in _SERVICES}
    return _JUNK(directory, names)


def _copy_licences(distribution: str, target: Path) -> None:
    target.mkdir(parents=True)
    for file in importlib.metadata.files(distribution) or ():
        if file.parts[0].endswith(".dist-info") and file.name.startswith(("LICEN", "NOTICE")):
            shutil.copyfile(str(file.locate()), target / file.name)


def _compile(target: Path) -> None:
    """Lambda cannot cache bytecode. Only its own Python version can make any that it will use."""
    running = "{}.{}".format(*sys.version_info)
    python = (
        sys.executable if running == PYTHON_VERSION else shutil.which(f"python{PYTHON_VERSION}")
    )
    if python:
        # CDK zeroes the files' times, and the asset's hash must not hold this directory's name.
        options = ["--invalidation-mode", "unchecked-hash", "-s", str(target), "-p", "/var/task"]
        # A version manager's shim may not run; the asset works without bytecode.
        subprocess.run(
            [python, "-I", "-m", "compileall", "-qq", *options, str(target)],
            check=False,
            capture_output=True,
        )
