"""Policies as files: loading, linting, comparing and publishing them."""
