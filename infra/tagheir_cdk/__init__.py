"""tagheir for the CDK. The two constructs are this package's whole public surface."""

try:
    from tagheir_cdk.construct import Tagheir
    from tagheir_cdk.organization.construct import TagheirOrganization
except ModuleNotFoundError as error:
    if error.name not in ("aws_cdk", "constructs"):
        raise
    raise ModuleNotFoundError(
        "tagheir_cdk needs the CDK. Install tagheir with its extra: tagheir[cdk]", name=error.name
    ) from error

__all__ = ["Tagheir", "TagheirOrganization"]
