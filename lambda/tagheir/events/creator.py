"""Who made a call, as a name that the caller could not have chosen freely."""

from tagheir.events.cloudtrail import Record, texts

# IAM lets nobody else make a role under these paths.
_SERVICE_LINKED = ":role/aws-service-role/"
_IDENTITY_CENTER = ":role/aws-reserved/sso.amazonaws.com/"


def creator_of(record: Record) -> str | None:
    """None if an AWS service acted for itself, or the record names nobody."""

    def field(path: str) -> str:
        return next(iter(texts(record, f"userIdentity.{path}")), "")[:256]

    kind, issuer = field("type"), field("sessionContext.sessionIssuer.arn")
    # Auto Scaling has been seen to launch as the account's root user.
    if kind == "AWSService" or _SERVICE_LINKED in issuer or (kind == "Root" and field("invokedBy")):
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
        case "AssumedRole", [_, _, session] if _IDENTITY_CENTER in issuer:
            return session
        case "AssumedRole", [_, role, _]:
            return issuer_name or role
        case "AssumedRole" | "FederatedUser", _:
            return issuer_name or None
    return None
