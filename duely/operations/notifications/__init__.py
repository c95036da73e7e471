"""Telling the outside: delivering mail and webhooks, and the events feed."""
