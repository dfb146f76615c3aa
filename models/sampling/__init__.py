"""Compiling a model, running NUTS on it, and assembling the draws."""
