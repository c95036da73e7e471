"""Figures, the forecast and the month-end sheets."""
