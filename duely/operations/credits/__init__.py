"""Customers' credits, and the allowances that grant them."""
