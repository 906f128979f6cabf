"""What the administrator account keeps in each Region, by names that a member can work out."""

from dataclasses import dataclass

from aws_cdk import Annotations, Aws
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_s3 as s3
from constructs import Construct

from tagheir.aws.published import POLICY_KEY, account_key
from tagheir.policy.pins import TABLES_PREFIX
from tagheir_cdk.permissions import acknowledge_wildcard

TOPIC_NAME = "tagheir-alarms"
CODE_PREFIX = "code/"


@dataclass(frozen=True)
class Hub:
    administrator: str
    code_hash: str
    region: str = Aws.REGION

    @property
    def bucket_name(self) -> str:
        """Nobody but that account can ever own a bucket with a name of this form."""
        return f"tagheir-{self.administrator}-{self.region}-an"

    @property
    def topic_arn(self) -> str:
        return f"arn:{Aws.PARTITION}:sns:{self.region}:{self.administrator}:{TOPIC_NAME}"

    @property
    def code_key(self) -> str:
        return f"{CODE_PREFIX}{self.code_hash}.zip"

    @property
    def environment(self) -> dict[str, str]:
        return {
            "TAGHEIR_POLICY_URL": f"s3://{self.bucket_name}/{POLICY_KEY}",
            "TAGHEIR_TABLE_BUCKET": self.bucket_name,
        }

    def arn(self, key: str = "") -> str:
        return f"arn:{Aws.PARTITION}:s3:::{self.bucket_name}" + (f"/{key}" if key else "")

    def code(self, scope: Construct) -> lambda_.Code:
        bucket = s3.Bucket.from_bucket_name(scope, "Code", self.bucket_name)
        # The key is a hash of the code, so it changes whenever the code does.
        Annotations.of(scope).acknowledge_warning(
            "@aws-cdk/aws-lambda:codeFromBucketObjectVersionNotSpecified"
        )
        return lambda_.Code.from_bucket_v2(bucket, self.code_key)

    def grant_read(self, role: iam.Role) -> None:
        keys = (POLICY_KEY, f"{TABLES_PREFIX}*", account_key(Aws.ACCOUNT_ID))
        role.add_to_policy(
            iam.PolicyStatement(actions=["s3:GetObject"], resources=list(map(self.arn, keys)))
        )
        for resource in (name for name in map(self.arn, keys) if "*" in name):
            acknowledge_wildcard(role, resource, "Any table, or any Region's copy, may be needed.")
