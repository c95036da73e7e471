"""Credits that are granted period by period. They are not money."""
