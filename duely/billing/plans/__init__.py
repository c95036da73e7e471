"""What is sold, on which terms, and how those change."""
