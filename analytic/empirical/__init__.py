"""Shrinkage and empirical Bayes."""
