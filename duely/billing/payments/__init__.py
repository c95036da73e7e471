"""Attempts and their outcomes: dunning, refunds, bounces and disputes."""
