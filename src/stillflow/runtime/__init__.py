"""Sessions: the planner, the two tiers and the variable store."""
