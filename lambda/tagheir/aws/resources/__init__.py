"""How each kind of resource is read and tagged: one module for each row of `model/kinds.py`.

A module's `API` is its `KindApi`. The role is granted each `Call` at the module's top level.
"""

from functools import cache
from importlib import import_module
from types import ModuleType

from tagheir.aws.resources.base import KindApi


def module_for(kind: str) -> ModuleType:
    return import_module(f"{__name__}.{kind.replace('-', '_')}")


@cache
def api_for(kind: str) -> KindApi:
    api: KindApi = module_for(kind).API
    return api
