#!/usr/bin/env python3
"""The CDK app. Options come from `-c name=value` or cdk.json; docs/deploy.md lists them."""

import sys

from aws_cdk import App

from tagheir_cdk.stack import add_stacks

app = App()
try:
    add_stacks(app)
except ValueError as error:
    sys.exit(f"tagheir: {error}")
app.synth()
