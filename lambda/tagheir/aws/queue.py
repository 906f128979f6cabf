"""The function's own queue, which is also its timer and its only record of when it was deployed."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tagheir.aws import calls
from tagheir.aws.errors import AwsError
from tagheir.aws.gateway import Aws

if TYPE_CHECKING:
    from types_boto3_sqs.type_defs import GetQueueAttributesResultTypeDef


@dataclass(frozen=True)
class Queue:
    aws: Aws
    url: str | None

    def send(self, message: dict[str, Any], delay: int = 0) -> None:
        if not self.url:
            raise AwsError(calls.SEND_MESSAGE.action, "NoQueue", "set TAGHEIR_QUEUE_URL", 400)
        body = json.dumps(message, separators=(",", ":"))
        self.aws.call(calls.SEND_MESSAGE, QueueUrl=self.url, MessageBody=body, DelaySeconds=delay)

    def created_at(self) -> float:
        if not self.url:
            return self.aws.clock.now()
        reply: GetQueueAttributesResultTypeDef = self.aws.call(
            calls.GET_QUEUE_ATTRIBUTES, QueueUrl=self.url, AttributeNames=["CreatedTimestamp"]
        )
        return float(reply["Attributes"]["CreatedTimestamp"])
