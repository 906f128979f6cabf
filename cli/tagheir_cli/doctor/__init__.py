"""The checks behind `tagheir doctor`."""
