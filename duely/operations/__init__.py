"""One module for each use case. These tie the rules to the ledger and the outside world."""
