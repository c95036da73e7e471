"""What support staff work with."""
