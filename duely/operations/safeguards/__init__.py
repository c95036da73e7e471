"""The emergency brake, the guards that pull it, and the sweeper."""
