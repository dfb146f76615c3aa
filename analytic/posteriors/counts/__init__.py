"""Posteriors of rates, from counts."""
