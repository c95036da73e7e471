"""The catalogue, prices, rentals and credits."""
