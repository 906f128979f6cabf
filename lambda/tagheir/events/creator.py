"""Who made a call, as a name that the caller could not have chosen freely."""

from tagheir.events.cloudtrail import REQUEST, RESPONSE, Record, nodes, texts

# IAM lets nobody else make a role under these paths.
_SERVICE_LINKED = "role/aws-service-role/"
_IDENTITY_CENTER = "role/aws-reserved/sso.amazonaws.com/"
# These act for themselves under an ordinary role. Others, such as CloudFormation, act for a caller.
_ACTING_ALONE = (
    "autoscaling",
    "backup",
    "batch",
    "dlm",
    "ecs",
    "eks",
    "elasticmapreduce",
    "imagebuilder",
    "spotfleet",
)
_MAX_REUSED = 64


def creator_of(record: Record) -> str | None:
    """None if an AWS service acted for itself, or the record names nobody."""

    def field(path: str) -> str:
        return next(iter(texts(record, f"userIdentity.{path}")), "")[:256]

    kind, issuer = field("type"), field("sessionContext.sessionIssuer.arn")
    role_path, service = issuer.split(":", 5)[-1], field("invokedBy").partition(".")[0]
    if kind == "AWSService" or role_path.startswith(_SERVICE_LINKED):
        return None
    # Auto Scaling has been seen to launch as the account's root user.
    if service in _ACTING_ALONE or (kind == "Root" and service):
        return None
    if source := field("sessionContext.sourceIdentity"):
        return source
    issuer_name = field("sessionContext.sessionIssuer.userName") or issuer.rpartition("/")[2]
    match kind, field("arn").split("/"):
        case "Root", _:
            return "root"
        case "IAMUser", [*_, user]:
            return field("userName") or user or None
        # Identity Center names the session after the user. Anybody else names it as they please.
        case "AssumedRole", [_, _, session] if role_path.startswith(_IDENTITY_CENTER):
            return session
        case "AssumedRole", [_, role, _]:
            return issuer_name or role
        case "AssumedRole" | "FederatedUser", _:
            return issuer_name or None
    return None


def reused_resources(record: Record) -> tuple[str, ...]:
    """The interfaces that a launch was given, or the snapshots that an image was."""
    given = texts(record, f"{REQUEST}.networkInterfaceSet.items.networkInterfaceId")
    given += texts(record, f"{REQUEST}.blockDeviceMapping.items.ebs.snapshotId")
    # The request lacks an interface that the template names. But such a one outlives the instance.
    kept = [
        name
        for interface in nodes(record, f"{RESPONSE}.instancesSet.items.networkInterfaceSet.items")
        if nodes(interface, "attachment.deleteOnTermination") == [False]
        for name in texts(interface, "networkInterfaceId")
    ]
    return tuple(dict.fromkeys([*given, *kept]))[:_MAX_REUSED]
