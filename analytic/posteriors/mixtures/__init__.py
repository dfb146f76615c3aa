"""Posteriors of mixtures, and of many tests."""
