"""Who may come in: API keys, staff accounts and signed links."""
