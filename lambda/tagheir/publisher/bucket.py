"""One Region's bucket, as the publisher writes to it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from tagheir.aws.calls import Call
from tagheir.aws.gateway import Aws

_LIST = Call("s3", "ListObjectsV2")
_PUT = Call("s3", "PutObject")


@dataclass(frozen=True)
class RegionalBucket:
    aws: Aws
    name: str

    def sync(self, prefix: str, objects: Mapping[str, bytes], **more: object) -> int:
        """Writes only those that differ, as every version is kept. Returns how many."""
        token = ("NextContinuationToken", "ContinuationToken")
        listed = self.aws.items(_LIST, "Contents", token, Bucket=self.name, Prefix=prefix)
        # Under S3's own encryption, an object's ETag is its MD5.
        present = {item["Key"]: item["ETag"].strip('"') for item in listed}
        changed = {
            key: data
            for key, data in objects.items()
            if present.get(key) != hashlib.md5(data, usedforsecurity=False).hexdigest()
        }
        for key, data in changed.items():
            self.aws.call(_PUT, Bucket=self.name, Key=key, Body=data, **more)
        return len(changed)
