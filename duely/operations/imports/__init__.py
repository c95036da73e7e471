"""Moving subscribers in from another system, and out again."""
