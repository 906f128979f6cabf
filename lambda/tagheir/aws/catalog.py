"""Every API call that the function makes. The stack builds the role from this list."""

from tagheir.aws import calls, owners, resources
from tagheir.aws.calls import Call
from tagheir.model import kinds
from tagheir.model.owner_types import OWNER_TYPES


def all_calls() -> list[Call]:
    """Those in `calls`, and those at the top level of each kind's and each owner's module."""
    modules = [
        calls,
        *map(resources.module_for, kinds.in_order()),
        *map(owners.module_for, sorted(OWNER_TYPES)),
    ]
    found = (value for module in modules for value in vars(module).values())
    return list(dict.fromkeys(value for value in found if isinstance(value, Call)))
