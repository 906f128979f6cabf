"""An account as the planner reads it, in a file: a stored format (docs/formats.md)."""
