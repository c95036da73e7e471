"""Cycles: their prices, their orders, and how they are settled."""
