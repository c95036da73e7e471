"""What every worker runs across all areas: the relay's channels, and the sweeper."""
