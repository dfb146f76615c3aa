"""Models from tables of any size."""
