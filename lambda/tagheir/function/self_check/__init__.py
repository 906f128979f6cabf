"""`{"action": "check"}`: the function tries its own rights, from its own network."""
