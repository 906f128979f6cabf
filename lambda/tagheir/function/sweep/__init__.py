"""Sweeps of the whole account, or of all that inherits from some owners. Start at sweeper.py."""
