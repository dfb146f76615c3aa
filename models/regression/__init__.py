"""Regression from a formula: the model, its default priors and its answers."""
