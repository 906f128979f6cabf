"""Coverage of the required keys, now and after the plan."""
