"""How each kind of resource is read and tagged: one module for each row of `tagheir.kinds`."""

from functools import cache
from importlib import import_module

from tagheir.aws.kinds.base import KindApi


@cache
def api_for(kind: str) -> KindApi:
    api: KindApi = import_module(f"{__name__}.{kind.replace('-', '_')}").API
    return api
