"""How plans, explanations and log lines are shown."""
