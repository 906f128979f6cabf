"""A trail, for accounts that have none. Without one, EventBridge gets no API calls."""

from aws_cdk import Acknowledgment, Duration, Validations
from aws_cdk import aws_cloudtrail as cloudtrail
from aws_cdk import aws_s3 as s3
from constructs import Construct


class WriteEventsTrail(Construct):
    def __init__(self, scope: Construct, construct_id: str) -> None:
        super().__init__(scope, construct_id)
        bucket = s3.Bucket(
            self,
            "Bucket",
            encryption=s3.BucketEncryption.S3_MANAGED,
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            enforce_ssl=True,
            lifecycle_rules=[s3.LifecycleRule(expiration=Duration.days(30))],
        )
        reason = "The trail exists to switch events on; nothing reads its files, which expire."
        Validations.of(bucket).acknowledge(Acknowledgment(id="AwsSolutions-S1", reason=reason))
        cloudtrail.Trail(
            self,
            "Trail",
            bucket=bucket,
            management_events=cloudtrail.ReadWriteType.WRITE_ONLY,
            # Each Region's stack has its own, and a second copy of an event is billed.
            is_multi_region_trail=False,
            include_global_service_events=False,
        )
