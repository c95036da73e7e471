"""Seeded random lives of one subscription, played on the pure rules and held to the laws."""
