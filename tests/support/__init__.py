"""Real parts for tests to run on: a Temporal server, a ledger, a worker and the sandbox."""
