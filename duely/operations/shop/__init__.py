"""Keeping a shop's orders and the ledger in agreement."""
