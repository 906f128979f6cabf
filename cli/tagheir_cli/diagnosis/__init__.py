"""Why a resource will still lack a key after the plan, and the edit that would mend it."""
