"""What only the deployed function does: batches, retries, sweeps, its messages and its log."""
