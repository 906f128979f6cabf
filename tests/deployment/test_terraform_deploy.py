"""The bundled module, applied by OpenTofu to ministack, with EC2 in moto."""

import json

import pytest

from tagheir.policy import starter_text
from tagheir_simulator import events
from tests.deployment.emulated import emulators
from tests.deployment.tofu import Workspace
from tests.support.servers import eventually, launch_group, tags_in

pytestmark = pytest.mark.deployment

ROOT_MODULE = """
variable "policy" { default = null }
variable "tags" { default = {} }

module "tagheir" {
  source        = "./tagheir"
  policy        = var.policy
  tags          = var.tags
  writable_keys = ["Team", "Contact"]
  # ministack does not know saved queries, which come with the dashboard.
  dashboard = false
}

output "all" { value = module.tagheir }
"""
PUSHED = "version: 2\ndefaults: {Contact: '${creator|ops}'}\n"
MANAGED = "\ufeffversion: 2\r\nmode: dry-run\r\n"


def test_from_bundle_to_a_tagged_volume_with_either_owner_of_the_policy(tmp_path):
    with emulators(tmp_path) as aws:
        run = Workspace(tmp_path, aws.environment)
        run("tagheir", "bundle", "tagheir", "--for", "terraform")
        (tmp_path / "main.tf").write_text(ROOT_MODULE)
        run.init()
        run.apply()
        aws.outputs = {"LogGroup": json.loads(run("tofu", "output", "-json", "all"))["log_group"]}
        assert aws.policy() == starter_text()

        ((instance, volume, _),) = launch_group(aws.moto, "web", {"Team": "web", "Admin": "1"}, 1)
        aws.publish(events.run_instances(instance))
        assert eventually(lambda: tags_in(aws.moto).get(volume)) == {"Team": "web"}
        (tmp_path / "policy.yaml").write_text(PUSHED)
        run("tagheir", "policy", "push", "policy.yaml", "--yes")
        assert run.changes() == set()
        aws.assert_doctor_finds_no_fault()

        (tmp_path / "a.auto.tfvars.json").write_text(json.dumps({"policy": "mode: aply"}))
        for _ in ("the first time", "and again"):
            assert "Did you mean 'apply'" in " ".join(run.apply(expect=1).split())
            assert aws.policy() == PUSHED
        (tmp_path / "a.auto.tfvars.json").write_text(json.dumps({"policy": MANAGED}))
        run.apply()
        assert aws.policy() == MANAGED

        # Handing it back to the command, with a change that touches the parameter, keeps the text.
        (tmp_path / "a.auto.tfvars.json").write_text(json.dumps({"tags": {"owner": "platform"}}))
        run.apply("-target=module.tagheir.aws_ssm_parameter.policy")
        assert aws.policy() == MANAGED
