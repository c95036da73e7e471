"""Each module here has a `router`, which is served under /v1 behind the key check."""
