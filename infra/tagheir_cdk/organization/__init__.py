"""One deploy for a whole organization."""
