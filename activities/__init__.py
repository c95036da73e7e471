"""Temporal's side of each operation: names, errors and heartbeats."""
