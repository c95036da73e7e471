"""Time and order. The facts are in the ledger and the rules in `duely.billing`."""
