"""What each resource should have, worked out from docs/policy.md and docs/formats.md.

It shares no code with tagheir, so that a fault in the planner cannot hide in both.
"""

import base64
import hashlib

MARKER = "tagheir:managed"
GROUP, TEMPLATE = "aws:autoscaling:groupName", "aws:ec2launchtemplate:id"
KINDS = {"i": "instance", "vol": "volume", "eni": "network-interface"}
UNKNOWN = None
INHERITED = ("owner", "group")


def is_never_inherited(key):
    """The protected and withheld keys that the fault test uses."""
    return key.startswith(("aws:", "karpenter.sh/")) or key in ("KubernetesCluster", "maid_status")


def _recorded(tags, origin, key, value):
    body = tags.get(MARKER, "1:")[2:]
    digest = hashlib.sha256(f"{origin}:{len(key)}:{key}:{value}".encode()).digest()
    prints = {body[start : start + 5] for start in range(0, len(body), 5)}
    return base64.urlsafe_b64encode(digest)[:5].decode() in prints


def claimed(tags):
    origins = ("rule", *INHERITED, "default")
    return {
        key: o for key, value in tags.items() for o in origins if _recorded(tags, o, key, value)
    }


class FillsOnly(str):
    """A parent's value that may fill a missing key, but replaces nothing."""


def expected_tags(account, policy, name):
    resource = account.resources[name]
    tags, ours = {k: v for k, v in resource.tags.items() if k != MARKER}, claimed(resource.tags)
    for key, offers in (offers_for(account, policy, resource) or {}).items():
        tags[key] = _value(policy, key, tags.get(key), ours.get(key), offers)
    return {key: value for key, value in tags.items() if value is not None}


def offers_for(account, policy, resource):
    """For each key, what each source offers, the strongest first. None if it is left untouched."""
    kind, tags, ours = KINDS[resource.id.split("-")[0]], resource.tags, claimed(resource.tags)
    instance = resource if kind == "instance" else account.resources.get(resource.instance_id)
    owners = _owners(account, policy, resource, instance, kind)
    group = instance.tags.get(GROUP) if instance else None
    group_is_unknown = not instance or _is_orphan(instance)

    def matches(rule):
        match = rule.get("match", {})
        return match.get("resource", kind) == kind and match.get("asg", group) == group

    def might_have_set(rule, key):
        undecided = "asg" in rule.get("match", {}) and group_is_unknown
        return undecided and ours.get(key, "rule") == "rule" and rule["tags"][key] == tags.get(key)

    if any(rule.get("skip") and matches(rule) for rule in policy["rules"]):
        return None
    rules = [rule for rule in policy["rules"] if "tags" in rule]
    sources = [*(rule["tags"] for rule in rules), *filter(None, owners), policy["defaults"], ours]
    by_key = {key: [] for source in sources for key in source if not is_never_inherited(key)}
    for key, offers in by_key.items():
        for rule in (rule for rule in rules if key in rule["tags"]):
            if matches(rule) or might_have_set(rule, key):
                offers.append(("rule", rule["tags"][key] if matches(rule) else UNKNOWN))
        for owner in owners:
            if owner is UNKNOWN or isinstance(owner.get(key), FillsOnly):
                offers.append(("owner", UNKNOWN))
            if owner and key in owner:
                offers.append(("owner", str(owner[key])))
        if key in policy["defaults"]:
            offers.append(("default", policy["defaults"][key]))
    return by_key


def _offered_by_parent(account, policy, instance):
    after, ours = expected_tags(account, policy, instance.id), claimed(instance.tags)
    staying = {key: value for key, value in instance.tags.items() if after.get(key) == value}
    offered = {key: value for key, value in staying.items() if key not in ours}
    # What it inherited from an owner that is gone stands in for that owner.
    if UNKNOWN in _owners(account, policy, instance, instance, "instance"):
        for key, offers in (offers_for(account, policy, instance) or {}).items():
            best = next((value for _, value in offers if value is not UNKNOWN), None)
            if key in staying and ours.get(key) in INHERITED and best != staying[key]:
                offered[key] = FillsOnly(staying[key])
    return offered


def _value(policy, key, current, origin, offers):
    known = [offer for offer in offers if offer[1] is not UNKNOWN]
    if current is None:
        return known[0][1] if known else None
    if known and offers[0] == known[0]:
        may_replace = origin or (key in policy["enforce"] and known[0][0] != "default")
        return known[0][1] if may_replace else current
    if origin is None or (origin in INHERITED and offers):
        return current
    from_policy = [value for source, value in offers if source != "owner"]
    if from_policy or known:
        return (from_policy and from_policy[0]) or current
    return None if policy["prune"] and key not in policy["enforce"] else current


def _is_orphan(instance):
    origins = set(claimed(instance.tags).values())
    origins |= {o for o in INHERITED if _recorded(instance.tags, o, MARKER, "")}
    if GROUP in instance.tags:
        return False
    return "group" in origins or ("owner" in origins and TEMPLATE not in instance.tags)


def _owners(account, policy, resource, instance, kind):
    if instance is None:
        return [UNKNOWN]
    owners = []
    if instance is not resource:
        owners.append(_offered_by_parent(account, policy, instance))
    if GROUP in instance.tags:
        owners.append(account.groups.get(instance.tags[GROUP], UNKNOWN))
    elif _is_orphan(instance):
        owners.append(UNKNOWN)
    if template := account.templates.get(instance.tags.get(TEMPLATE)):
        parts = template.versions[1]
        owners += [parts.get(kind, {}), parts.get("instance", {}), template.tags]
    elif TEMPLATE in instance.tags:
        owners.append(UNKNOWN)
    return owners
