"""`make bench`. README.md gives the method, and with docs/performance.md the figures."""
