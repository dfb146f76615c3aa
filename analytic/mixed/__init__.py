"""Regression with group effects: marginal likelihoods, and the reference posterior."""
