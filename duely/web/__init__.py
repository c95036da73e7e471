"""The web process: the JSON API, webhooks coming in, customer pages and the console."""
