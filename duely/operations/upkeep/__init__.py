"""Keeping an installation sound: guards, checks, repair and metrics."""
