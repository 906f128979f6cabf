"""The accounts that a command works on, live or exported. One account is a fleet of one."""
