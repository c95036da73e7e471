"""What support and finance work with."""
