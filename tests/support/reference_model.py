"""What each resource should have, worked out from docs/policy.md and docs/formats.md.

It shares no code with tagheir, so that a fault in the planner cannot hide in both.
"""

import base64
import hashlib

MARKER = "tagheir:managed"
GROUP, TEMPLATE = "aws:autoscaling:groupName", "aws:ec2launchtemplate:id"
KINDS = {"i": "instance", "vol": "volume", "eni": "network-interface"}
KINDS |= {"snap": "snapshot", "ami": "image", "eipalloc": "elastic-ip"}
UNKNOWN = None
INHERITED = ("owner", "group", "image", "named-instance")
# What the fault test's version 2 policies share: one alias, and one key from a table of teams.
ALIAS, ALIASED, LOOKED_UP = "squad", "Team", "Centre"


def is_never_inherited(key):
    """The protected and withheld keys that the fault test uses."""
    return key.startswith(("aws:", "karpenter.sh/")) or key in ("KubernetesCluster", "maid_status")


def _recorded(tags, origin, key, value):
    body = tags.get(MARKER, "1:")[2:]
    digest = hashlib.sha256(f"{origin}:{len(key)}:{key}:{value}".encode()).digest()
    prints = {body[start : start + 5] for start in range(0, len(body), 5)}
    return base64.urlsafe_b64encode(digest)[:5].decode() in prints


def claimed(tags):
    origins = ("rule", *INHERITED, "default", "network", "account", "creator")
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
    line, stand_in = _line(account, policy, resource)
    instance = line[-1] if line[-1].id.startswith("i-") else None
    owners = _owners(account, policy, line)
    group = instance.tags.get(GROUP) if instance else None
    group_is_unknown = not instance or _is_orphan(instance) or (stand_in and not group)

    def matches(rule):
        match = rule.get("match", {})
        return match.get("resource", kind) == kind and match.get("asg", group) == group

    def from_rules(rules, key, origin):
        for rule in (rule for rule in rules if key in rule.get("tags", ())):
            undecided = "asg" in rule.get("match", {}) and group_is_unknown
            could_be_its = ours.get(key, origin) == origin and rule["tags"][key] == tags.get(key)
            if matches(rule):
                yield origin, rule["tags"][key]
            elif undecided and could_be_its and _is_allowed(policy, key, tags[key]):
                yield origin, UNKNOWN

    if any(rule.get("skip") and matches(rule) for rule in policy["rules"]):
        return None
    is_version_2, fallbacks = policy.get("version") == 2, policy.get("fallbacks", [])
    owners = [_without_alias(owner) if owner and is_version_2 else owner for owner in owners]
    own_alias = [("alias", tags[ALIAS])] if is_version_2 and ALIAS in tags else []
    sources = [rule.get("tags", {}) for rule in (*policy["rules"], *fallbacks)]
    sources += [*filter(None, owners), policy["defaults"], ours, [ALIASED]]
    by_key = {key: [] for source in sources for key in source if not is_never_inherited(key)}
    for key, offers in by_key.items():
        offers += from_rules(policy["rules"], key, "rule")
        for owner in owners:
            if owner is UNKNOWN or isinstance(owner.get(key), FillsOnly):
                offers.append(("owner", UNKNOWN))
            if owner and key in owner:
                offers.append(("owner", str(owner[key])))
        # The key's own value outranks its alias.
        if key == ALIASED and (key not in tags or key in ours):
            place = len(offers) if key in policy["enforce"] else 0
            offers[place:place] = own_alias
        offers += from_rules(fallbacks, key, "default")
        if key in policy["defaults"]:
            offers.append(("default", policy["defaults"][key]))
        offers[:] = [o for o in offers if o[1] is UNKNOWN or _is_allowed(policy, key, o[1])]
        # The deleted volume may have given the value, unless its stand-in now gives the same.
        best = next((value for _, value in offers if value is not UNKNOWN), None)
        its_origin = "image" if stand_in == "ami" else "named-instance"
        is_its = ours.get(key) == its_origin or best == tags.get(key)
        if stand_in and key in tags and ours.get(key) in (None, *INHERITED) and not is_its:
            ahead = [
                o
                for o in offers
                if o[0] == "rule" or (o[0] == "alias" and key not in policy["enforce"])
            ]
            offers.insert(len(ahead), ("owner", UNKNOWN))
    if is_version_2:
        # The table is read with the value that the team ends up with.
        team = _value(policy, ALIASED, tags.get(ALIASED), ours.get(ALIASED), by_key[ALIASED])
        found = [("rule", policy["sheet"][team])] if team in policy["sheet"] else []
        if team is None and (UNKNOWN in owners or stand_in) and ours.get(LOOKED_UP) == "rule":
            found = [("rule", UNKNOWN)]
        by_key[LOOKED_UP] = [*found, ("default", "unallocated")]
    return by_key


def _is_allowed(policy, key, value):
    return key != "Env" or value in policy.get("environments", [value])


def _without_alias(offered):
    others = {key: value for key, value in offered.items() if key != ALIAS}
    return ({ALIASED: offered[ALIAS]} if ALIAS in offered else {}) | others


def _offered_by_parent(account, policy, parent):
    after, ours = expected_tags(account, policy, parent.id), claimed(parent.tags)
    staying = {key: value for key, value in parent.tags.items() if after.get(key) == value}
    offered = {key: value for key, value in staying.items() if key not in ours}
    by_key = offers_for(account, policy, parent) or {}
    best = {k: next((o for o in by_key[k] if o[1] is not UNKNOWN), (None, None)) for k in by_key}
    # A parent does not pass on an alias that `enforce` overrules.
    if ALIASED in policy["enforce"] and by_key and best[ALIASED] != ("alias", after.get(ALIASED)):
        offered.pop(ALIAS, None)
    # What it inherited from an owner that is gone stands in for that owner.
    if UNKNOWN in _owners(account, policy, _line(account, policy, parent)[0]):
        for key in by_key:
            if key in staying and ours.get(key) in INHERITED and best[key][1] != staying[key]:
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


def _line(account, policy, resource):
    """The resource and its parents, and the prefix of what stands in for a deleted volume."""

    def alive(name):
        found = account.resources.get(name)
        return found if found and not found.terminated else None

    parent, stand_in = alive(resource.instance_id or resource.source_id), None
    if not parent and resource.id.startswith("snap-") and policy.get("version") == 2:
        images = filter(None, map(alive, account.made["ami"]))
        parent = next((image for image in images if resource.id in image.children), None)
        parent = parent or alive(resource.description.partition("(")[2].partition(")")[0])
        stand_in = parent and parent.id.partition("-")[0]
    return [resource, *(_line(account, policy, parent)[0] if parent else ())], stand_in


def _owners(account, policy, line):
    instance = line[-1]
    owners = [_offered_by_parent(account, policy, parent) for parent in line[1:]]
    if not instance.id.startswith("i-"):
        return [*owners, UNKNOWN]
    if GROUP in instance.tags:
        owners.append(account.groups.get(instance.tags[GROUP], UNKNOWN))
    elif _is_orphan(instance):
        owners.append(UNKNOWN)
    if template := account.templates.get(instance.tags.get(TEMPLATE)):
        parts = template.versions[1]
        owners += [*(parts.get(KINDS[up.id.split("-")[0]], {}) for up in line), template.tags]
    elif TEMPLATE in instance.tags:
        owners.append(UNKNOWN)
    return owners
