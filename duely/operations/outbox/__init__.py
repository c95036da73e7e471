"""The relay that delivers the outbox, and its channels."""
