"""What may be written: the marker, keys that are never copied, limits, conventions."""
