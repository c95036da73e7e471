"""A subscription from its signup or import to its end."""
