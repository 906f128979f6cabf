"""A made-up kind's module. test_recipe.py copies it to aws/resources/dedicated_host.py."""

from tagheir.aws import calls
from tagheir.aws.gateway import tags_from
from tagheir.aws.resources.base import Ec2Kind
from tagheir.model import Resource

DESCRIBE = calls.ec2_read("DescribeHosts")


def parse_reply(reply, account, region):
    return [
        Resource(item["HostId"], "dedicated-host", tags_from(item["Tags"]), account, region)
        for item in reply["Hosts"]
    ]


API = Ec2Kind(DESCRIBE, "host-id", parse_reply, page_size=500, filters_parameter="Filter")
