"""The inner block of a model: parameters that are integrated out, given the outer rest."""
