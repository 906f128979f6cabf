"""--terraform-state, on state that OpenTofu writes against moto, and against its real next plan."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.offline import ROOT, dead_endpoint, offline_environment, require
from tests.support.servers import client_for, moto_server

pytestmark = pytest.mark.deployment
TOOLS = ROOT / ".tools/tofu"


@pytest.fixture
def run(tmp_path):
    tofu = require(TOOLS / "bin/tofu", "OpenTofu; run `make test-deploy`")
    programs = {"tofu": tofu, "tagheir": Path(sys.executable).with_name("tagheir")}
    shutil.copytree(Path(__file__).with_name("estate"), tmp_path, dirs_exist_ok=True)
    with moto_server(tmp_path) as endpoint:
        # Anything that is not for the emulator goes to a proxy that is not there.
        environment = offline_environment(endpoint) | {"CHECKPOINT_DISABLE": "1"}
        environment |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), dead_endpoint())
        environment |= dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1")
        ec2 = client_for("ec2", endpoint)
        (seed,) = ec2.run_instances(ImageId="ami-12c6146b", MinCount=1, MaxCount=1)["Instances"]
        image = ec2.create_image(InstanceId=seed["InstanceId"], Name="base")["ImageId"]
        environment |= {"TF_VAR_image": image, "TF_CLI_CONFIG_FILE": os.devnull}

        def run(program, *arguments):
            result = subprocess.run(
                [programs[program], *arguments],
                cwd=tmp_path,
                env=environment,
                capture_output=True,
                text=True,
                timeout=300,
            )
            assert result.returncode == 0, result.stdout + result.stderr
            return result.stdout

        # The package files the provider under Terraform's name for it, and not OpenTofu's.
        (provider,) = TOOLS.glob("plugins/*/hashicorp/aws/*/*")
        (tmp_path / "mirror").mkdir()
        run("tofu", "get")
        name = re.search(r"[a-z.]+/hashicorp/aws", run("tofu", "providers"))[0]
        (folder := tmp_path / "mirror" / name / provider.parent.name).mkdir(parents=True)
        (folder / provider.name).symlink_to(provider)
        run("tofu", "init", f"-plugin-dir={tmp_path / 'mirror'}")
        yield run


def test_addresses_drift_and_advice_hold_against_opentofu(run, tmp_path):
    def tagheir(*arguments):
        output = run("tagheir", *arguments, "--policy", "policy.yaml", "--output", "json")
        assert "hunter2" not in output
        return json.loads(output)

    run("tofu", "apply", "-auto-approve")
    (tmp_path / "show.json").write_text(run("tofu", "show", "-json"))
    (tmp_path / "policy.yaml").write_text("version: 2\nrequired: [Team]\ndefaults: {Env: prod}")
    raw, shown = (
        tagheir("plan", "--terraform-state", f) for f in ("terraform.tfstate", "show.json")
    )
    assert raw["warnings"] == shown["warnings"]

    fixes = tagheir("report", "--terraform-state", "show.json")["fixes"]
    (of_group,) = (fix for fix in fixes if fix["address"] == "aws_autoscaling_group.web")
    assert 'module.disks.aws_ebs_volume.data["a"]' in [fix["address"] for fix in fixes]
    main = tmp_path / "main.tf"
    main.write_text(main.read_text().replace("# The test pastes", of_group["how"] + "\n#"))
    run("tofu", "apply", "-auto-approve", "-target=aws_autoscaling_group.web")
    lacking = {resource["id"] for resource in tagheir("report")["lacking"]}
    assert of_group["ids"] and lacking.isdisjoint(of_group["ids"])

    # For each warning about a resource: its address, its id, and whether it is sure.
    pattern = (
        r"(\S+) would show Env on (\S+) as drift(?!.*, if it has)|(\S+) would show Env on (\S+)"
    )
    found = [match for line in raw["warnings"] if (match := re.match(pattern, line))]
    volumes = [match[2] or match[4] for match in found if "vol-" in match[0]]
    tagheir("apply", "--yes", "--journal", "journal", *volumes)
    run("tofu", "plan", "-out=next")
    changes = json.loads(run("tofu", "show", "-json", "next"))["resource_changes"]
    drifting = {each["address"] for each in changes if each["change"]["actions"] != ["no-op"]}
    sure = {match[1] for match in found if match[1] and "vol-" in match[0]}
    assert sure == {'module.disks.aws_ebs_volume.data["a"]', "aws_instance.with_volume_tags"}
    assert {match[3] for match in found if match[3]} == {
        "aws_instance.plain",
        "aws_instance.with_block",
    }
    assert drifting == sure | {"aws_instance.with_block"}
