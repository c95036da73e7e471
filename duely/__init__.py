"""Duely: recurring billing on Temporal. A shop's code starts at `duely.client.Client`."""
