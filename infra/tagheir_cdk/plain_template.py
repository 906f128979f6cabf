"""The stack as one template that needs no bootstrap, with its code in the user's own bucket."""

import hashlib
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

from aws_cdk import App, BootstraplessSynthesizer, CfnParameter, Stack
from aws_cdk import aws_lambda as lambda_

from tagheir.settings import Way
from tagheir_blueprint.asset import function_zip
from tagheir_cdk.context import read_context
from tagheir_cdk.policy_parameter import valid_policy_file
from tagheir_cdk.runtime import code_in_bucket
from tagheir_cdk.stack import DESCRIPTION, STACK_NAME, add_tagheir

TEMPLATE_FILE = "template.json"
BUCKET_PARAMETER = "CodeBucket"


def template_files(context: Mapping[str, str]) -> dict[str, bytes]:
    """The template, and then the zip."""
    code = function_zip()
    # Not a parameter: `aws cloudformation deploy` keeps a parameter's earlier value, so an upgrade
    # would keep the earlier code.
    key = f"tagheir-{hashlib.sha256(code).hexdigest()[:16]}.zip"
    with tempfile.TemporaryDirectory() as folder:
        app = App(outdir=folder, context=dict(context), auto_synth=False)
        options = read_context(app)
        for name in options.keys() & {"regions", "organization"}:
            raise ValueError(f"context {name}: a template is deployed to one account and Region.")
        if "policy" in options and valid_policy_file(options["policy"]).files:
            raise ValueError(
                "context policy: a template cannot carry a table. Use -c table_bucket=true in its "
                "place, and run `tagheir policy push` after the deploy."
            )
        stack = Stack(
            app,
            STACK_NAME,
            description=DESCRIPTION,
            synthesizer=BootstraplessSynthesizer(),
            analytics_reporting=False,
        )
        tagheir = add_tagheir(stack, None, {**options, "_code": _code_at(stack, key)})
        tagheir.function.add_environment("TAGHEIR_DEPLOYED_BY", Way.CLOUDFORMATION.value)
        template = json.loads(Path(app.synth().directory, stack.template_file).read_bytes())
    # With the CDK's indentation it is over the 51,200 bytes that CloudFormation takes without S3.
    return {TEMPLATE_FILE: json.dumps(template, separators=(",", ":")).encode(), key: code}


def _code_at(stack: Stack, key: str) -> lambda_.Code:
    description = f"A bucket in this Region that holds {key}"
    bucket = CfnParameter(stack, BUCKET_PARAMETER, description=description, min_length=3)
    return code_in_bucket(stack, bucket.value_as_string, key)
