"""`duely demo`: a year of billing for a few subscribers."""
