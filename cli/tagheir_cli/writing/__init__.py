"""Writing tags from the command: what was approved, the run, its journal, and taking it back."""
