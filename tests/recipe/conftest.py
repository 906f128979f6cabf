from tests.cli.conftest import cli, in_memory

__all__ = ["cli", "in_memory"]
