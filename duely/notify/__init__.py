"""Mail and outgoing webhooks."""
