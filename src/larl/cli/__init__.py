"""The `larl` command."""
