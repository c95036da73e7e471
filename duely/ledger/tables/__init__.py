"""The schema, one module for each area."""
