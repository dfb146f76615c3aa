"""The PyMC forms of a regression with group effects."""
