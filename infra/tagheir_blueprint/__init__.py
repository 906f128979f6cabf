"""What a deployment consists of, as plain data with no CDK.

The construct, the Terraform module, `tagheir role` and `tagheir doctor` all read it from here, so
they cannot disagree. Each passes its own names: CDK tokens, Terraform expressions, or plain text.
"""
