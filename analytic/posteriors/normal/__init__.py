"""Posteriors of models with normal noise."""
