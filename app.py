#!/usr/bin/env python3
"""The CDK app. Options come from `-c name=value` or cdk.json; docs/deploy.md lists them."""

import sys

try:
    from aws_cdk import App

    from tagheir_cdk.stack import add_stacks
except ModuleNotFoundError as error:
    sys.exit(
        f"tagheir: {error}. Run `. .venv/bin/activate && pip install -r requirements.txt` first."
    )

app = App()
try:
    add_stacks(app)
except ValueError as error:
    sys.exit(f"tagheir: {error}")
app.synth()
