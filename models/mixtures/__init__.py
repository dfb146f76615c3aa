"""Mixtures, and models of many tests."""
