"""Coverage of the required keys, and the forms in which `tagheir report` gives it."""
