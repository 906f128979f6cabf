"""The table in which the function remembers its sweeps and what it has had to put back."""

from aws_cdk import Acknowledgment, RemovalPolicy, Validations
from aws_cdk import aws_dynamodb as dynamodb
from constructs import Construct

from tagheir.aws.state_table import EXPIRY, KEY


def state_table(scope: Construct) -> dynamodb.Table:
    table = dynamodb.Table(
        scope,
        "State",
        partition_key=dynamodb.Attribute(name=KEY, type=dynamodb.AttributeType.STRING),
        time_to_live_attribute=EXPIRY,
        billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
        removal_policy=RemovalPolicy.DESTROY,
    )
    reason = "The table is advisory and its items expire, so there is nothing to recover."
    Validations.of(table).acknowledge(Acknowledgment(id="AwsSolutions-DDB3", reason=reason))
    return table
