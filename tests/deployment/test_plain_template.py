"""The bundled template, deployed to ministack with no bootstrap."""

import pytest

from tagheir.policy import starter_text
from tagheir_simulator import events
from tests.deployment.emulated import PARAMETER, emulators
from tests.support.offline import REGION
from tests.support.servers import client_for, eventually, launch_group, tags_in

pytestmark = pytest.mark.deployment


def test_from_bundle_to_a_tagged_volume_and_a_databases_reader(tmp_path):
    def bundle(folder):
        options = ("-c", "dashboard=false", "-c", "writable_keys=Team")
        options += ("-c", "resources=instance,volume,network-interface,db-instance,ecs-task")
        aws.run("tagheir", "bundle", tmp_path / folder, "--for", "cloudformation", *options)
        return {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}

    with emulators(tmp_path) as aws:
        files, stacks, s3 = bundle("out"), aws.client("cloudformation"), aws.client("s3")
        # So a second deploy has nothing to change.
        assert bundle("again") == files
        s3.create_bucket(Bucket="mine", CreateBucketConfiguration={"LocationConstraint": REGION})
        (code,) = (name for name in files if name.endswith(".zip"))
        s3.put_object(Bucket="mine", Key=code, Body=files[code])
        stacks.create_stack(
            StackName="Tagheir",
            TemplateBody=files["template.json"].decode(),
            Capabilities=["CAPABILITY_IAM"],
            Parameters=[{"ParameterKey": "CodeBucket", "ParameterValue": "mine"}],
        )
        patience = {"Delay": 2, "MaxAttempts": 150}
        stacks.get_waiter("stack_create_complete").wait(StackName="Tagheir", WaiterConfig=patience)
        assert aws.policy() == starter_text()

        ((instance, volume, _),) = launch_group(aws.moto, "web", {"Team": "web", "Admin": "1"}, 1)
        aws.publish(events.run_instances(instance))
        assert eventually(lambda: tags_in(aws.moto).get(volume)) == {"Team": "web"}

        policy = "version: 2\nresources: [volume, network-interface, db-instance]"
        aws.client("ssm").put_parameter(Name=PARAMETER, Value=policy, Overwrite=True, Type="String")
        rds, aurora = client_for("rds", aws.moto), {"Engine": "aurora-postgresql"}
        secrets = {"MasterUsername": "made", "MasterUserPassword": "made-up-password"}
        tags = [{"Key": "Team", "Value": "orders"}]
        rds.create_db_cluster(DBClusterIdentifier="orders", Tags=tags, **aurora, **secrets)
        reader = rds.create_db_instance(
            DBInstanceIdentifier="application-autoscaling-1",
            DBClusterIdentifier="orders",
            DBInstanceClass="db.r6g.large",
            **aurora,
        )["DBInstance"]["DBInstanceArn"]
        aws.publish(events.database_created(reader))
        assert tags[0] in eventually(
            lambda: rds.list_tags_for_resource(ResourceName=reader)["TagList"]
        )
        aws.assert_doctor_finds_no_fault()
