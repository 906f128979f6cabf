"""What the administrator account keeps in each Region, by names that a member can work out."""

from dataclasses import dataclass

from aws_cdk import Aws
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from tagheir.aws.published import POLICY_KEY
from tagheir_cdk.runtime import code_in_bucket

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
        return code_in_bucket(scope, self.bucket_name, self.code_key)
