"""The `tagheir` command. Its Python modules are not a public interface."""
