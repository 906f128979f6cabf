"""A simulated account to try tagheir on. Nothing here can reach AWS."""
