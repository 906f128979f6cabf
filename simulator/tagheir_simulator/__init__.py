"""An AWS account in memory, for the demo, the benchmarks and the fault tests. It has no network."""
