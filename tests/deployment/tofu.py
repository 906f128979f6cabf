"""OpenTofu with the real AWS provider, kept to loopback."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.offline import ROOT, dead_endpoint, require
from tests.support.servers import client_for

TOOLS = ROOT / ".tools/tofu"


class Workspace:
    """A folder in which to run `tofu`, `tflint` and `tagheir`."""

    def __init__(self, folder, environment):
        require(TOOLS / ".ready", "OpenTofu; run `make test-deploy`")
        self.folder = folder
        # Anything that is not for an emulator goes to a proxy that is not there.
        self.environment = environment | {
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), dead_endpoint()),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
            **dict.fromkeys(("CHECKPOINT_DISABLE", "TFLINT_DISABLE_VERSION_CHECK"), "1"),
            "TF_CLI_CONFIG_FILE": os.devnull,
            "TF_CLI_ARGS": "-no-color",
            "PATH": f"{Path(sys.executable).parent}:{TOOLS / 'bin'}:{os.environ['PATH']}",
        }

    def __call__(self, *command, expect=0):
        """Standard output, or for a failure that is expected, the errors."""
        result = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert result.returncode == expect, result.stdout + result.stderr
        return result.stderr if expect == 1 and command[0] == "tofu" else result.stdout

    def init(self):
        # The package files the provider under Terraform's name for it, and not OpenTofu's.
        (provider,) = TOOLS.glob("plugins/*/hashicorp/aws/*/*")
        self("tofu", "get")
        name = re.search(r"[a-z.]+/hashicorp/aws", self("tofu", "providers"))[0]
        (folder := self.folder / "mirror" / name / provider.parent.name).mkdir(parents=True)
        (folder / provider.name).symlink_to(provider)
        self("tofu", "init", f"-plugin-dir={self.folder / 'mirror'}")

    def apply(self, *arguments, expect=0):
        return self("tofu", "apply", "-auto-approve", *arguments, expect=expect)

    def plan(self, *arguments):
        self("tofu", "plan", "-out=next", *arguments)
        return json.loads(self("tofu", "show", "-json", "next"))

    def changes(self, *arguments):
        """The addresses that the next apply would touch."""
        changes = self.plan(*arguments)["resource_changes"]
        return {each["address"] for each in changes if each["change"]["actions"] != ["no-op"]}


def own_image(endpoint):
    ec2 = client_for("ec2", endpoint)
    (seed,) = ec2.run_instances(ImageId="ami-12c6146b", MinCount=1, MaxCount=1)["Instances"]
    return ec2.create_image(InstanceId=seed["InstanceId"], Name="base")["ImageId"]
