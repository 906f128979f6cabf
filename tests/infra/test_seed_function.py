import base64
import io
import json
import urllib.request

import pytest

from tagheir_cdk import seed_function
from tests.support.moto_account import PARAMETER, client


@pytest.fixture
def deploy(moto, monkeypatch):
    replies = []
    monkeypatch.setattr(
        urllib.request,
        "urlopen",
        lambda request, timeout: replies.append(request.data) or io.BytesIO(),
    )

    def send(request_type, text, overwrite):
        properties = {
            "Name": PARAMETER,
            "Policy": base64.b64encode(text.encode()),
            "Overwrite": overwrite,
        }
        event = dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "x")
        event |= {"RequestType": request_type, "ResponseURL": "http://127.0.0.1/"}
        seed_function.handler({**event, "ResourceProperties": properties}, None)
        value = client("ssm").get_parameter(Name=PARAMETER)["Parameter"]["Value"]
        return json.loads(replies.pop())["Status"], value

    return send


def test_the_starter_fills_only_an_empty_place_and_a_given_file_replaces(deploy):
    client("ssm").delete_parameter(Name=PARAMETER)
    assert deploy("Create", "starter", "false") == ("SUCCESS", "starter")
    assert deploy("Update", "given", "true") == ("SUCCESS", "given")
    assert deploy("Update", "a newer starter", "false") == ("SUCCESS", "given")
    assert deploy("Delete", "anything", "true") == ("SUCCESS", "given")


def test_a_failure_is_answered_so_that_the_deploy_does_not_hang(moto, deploy):
    moto.strict.fail("PutParameter", "AccessDeniedException")
    assert deploy("Create", "given", "true") == ("FAILED", "version: 1")
