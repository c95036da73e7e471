"""Changing a subscription, and reading it."""
