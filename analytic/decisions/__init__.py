"""Comparisons of the arms of an experiment."""
