"""What a bill says is unallocated, and how much of that a plan would have recovered."""
