"""Matches events as EventBridge does."""


def matches(pattern, event):
    """EventBridge's matching, for the operators that our rules use."""
    return all(_field_matches(wanted, _at([event], key)) for key, wanted in pattern.items())


def _at(nodes, key):
    values = [node[key] for node in nodes if isinstance(node, dict) and key in node]
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _field_matches(wanted, values):
    if isinstance(wanted, dict):
        return all(_field_matches(inner, _at(values, key)) for key, inner in wanted.items())
    leaves = [value for value in values if not isinstance(value, dict)]
    operators = {
        "exists": lambda operand: bool(leaves) == operand,
        "prefix": lambda operand: any(str(leaf).startswith(operand) for leaf in leaves),
        "anything-but": lambda operand: any(leaf not in operand for leaf in leaves),
    }
    return any(
        all(operators[name](operand) for name, operand in choice.items())
        if isinstance(choice, dict)
        else choice in leaves
        for choice in wanted
    )
