"""Running NUTS on a model, and assembling the draws."""
