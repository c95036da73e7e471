"""The emergency brake, and the guards that pull it."""
