"""Rankings and comparisons of the groups of a hierarchy."""
