"""The tags that AWS would refuse. One of them would fail the whole call that carried it."""

import re
import unicodedata

from tagheir import kinds
from tagheir.model import Resource

MAX_TAGS = 50

_METADATA_KEY = re.compile(r"[A-Za-z0-9+\-=.,_:@]+")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_RESERVED_METADATA_KEYS = (".", "..", "_index")


def used_slots(resource: Resource) -> int:
    return sum(not key.startswith("aws:") for key in resource.tags)


def refusal(resource: Resource, key: str, value: str) -> str | None:
    """Why AWS would refuse this tag on this resource, if it would."""
    if resource.kind == kinds.LOAD_BALANCER:
        # ELB's model allows one character more than its guides do.
        return text_refusal(key, value, 127, 255) or _balancer_refusal(key, value)
    if resource.serves_metadata_tags and (
        not _METADATA_KEY.fullmatch(key) or key in _RESERVED_METADATA_KEYS
    ):
        return (
            "the instance serves its tags as metadata, where a key may hold only ASCII letters, "
            "digits and + - = . , _ : @"
        )
    return text_refusal(key, value)


def text_refusal(key: str, value: str, max_key: int = 128, max_value: int = 256) -> str | None:
    if not key.strip():
        return "the key is empty"
    for part, text, limit in (("key", key, max_key), ("value", value, max_value)):
        if control := _NOT_IN_XML.search(text):
            return f"the {part} holds {control[0]!r}, which AWS's XML replies cannot carry"
        # AWS does not say how it counts characters beyond the BMP; UTF-16 is the cautious way.
        length = len(text.encode("utf-16-le")) // 2
        if length > limit:
            return f"the {part} has {length} characters and AWS allows {limit}"
    return None


def _balancer_refusal(key: str, value: str) -> str | None:
    for text in (key, value):
        if text != text.strip() or text.lower().startswith("aws:"):
            return "a load balancer's tags may not start with aws:, or start or end with a space"
        for character in text:
            if unicodedata.category(character)[0] not in "LNZ" and character not in "_.:/=+-@":
                return f"a load balancer's tags may not hold {character!r}"
    return None
