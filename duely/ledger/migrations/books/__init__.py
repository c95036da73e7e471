"""Schema 0001 to 0002, on plain rows and JSON, so that later models cannot change what it does."""
