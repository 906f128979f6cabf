"""What to say of an argument that does not name a resource which tagheir tags."""

import re

from tagheir.model import Arn, kinds

_OTHER_KINDS = {
    "cr": "a capacity reservation",
    "fs": "a file system",
    "h": "a dedicated host",
    "igw": "an internet gateway",
    "lt": "a launch template",
    "rtb": "a route table",
    "subnet": "a subnet",
    "tgw": "a transit gateway",
    "tgw-attach": "a transit gateway attachment",
    "vpc": "a VPC",
    "vpn": "a VPN connection",
}


def why_not_an_id(text: str) -> str:
    arn = Arn.parse(text)
    last_part = arn.resource.rpartition("/")[2] if arn else text
    if found := re.fullmatch(r"([a-z]+(?:-[a-z]+)*)-[0-9a-f]{8,32}", last_part):
        what = _OTHER_KINDS.get(found[1], f"a resource of the kind {found[1]}")
    elif arn and arn.service not in {kind.service for kind in kinds.KINDS.values()}:
        what = f"a resource of {arn.service}"
    elif arn and arn.resource.startswith("targetgroup/"):
        what = "a target group"
    else:
        return (
            f"{text!r} is not a resource's whole id, such as i-0123456789abcdef0, or its ARN. "
            "To see a group or a cluster, use `tagheir plan --group NAME` or `--cluster NAME`."
        )
    return (
        f"{text} is {what}, which tagheir does not support. It tags: {', '.join(kinds.in_order())}."
    )
