"""What goes into the outbox, and the relay that takes it out. Each area delivers its own."""
