"""Applying a catalogue, and the prices that follow from it."""
