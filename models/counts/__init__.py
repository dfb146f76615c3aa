"""Models of rates, from counts."""
