"""Pieces of PyMC models: distributions, and coordinates for NUTS."""
