"""Telling the outside: the relay, mail, webhooks and the events feed."""
