"""The `duely` command."""
