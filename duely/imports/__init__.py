"""Readers for other systems' exports, and Duely's own format."""
