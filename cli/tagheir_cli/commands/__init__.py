"""Flags in, one call, a view out: a module for each command, and what they share."""
