"""Events about single resources: which need work, tagging them, and coming back for them."""
