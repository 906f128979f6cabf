"""tagheir as a CDK construct. `Tagheir` is this package's whole public surface."""

try:
    from tagheir_cdk.construct import Tagheir
except ModuleNotFoundError as error:
    if error.name not in ("aws_cdk", "constructs"):
        raise
    raise ModuleNotFoundError(
        "tagheir_cdk needs the CDK. Install tagheir with its extra: tagheir[cdk]", name=error.name
    ) from error

__all__ = ["Tagheir"]
