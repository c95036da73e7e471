"""Connectors that keep a shop's orders in step with the ledger."""
