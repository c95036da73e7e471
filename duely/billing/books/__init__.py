"""The journal, and what is worked out from it: credits, the balance and what is owed."""
