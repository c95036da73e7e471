"""Telling the outside: mail, webhooks and the events feed."""
