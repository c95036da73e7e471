"""What a subscription waits for, and the test clock that hurries it."""
