"""Everything on one computer, for `duely dev` and `duely demo`."""
