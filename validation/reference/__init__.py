"""A reference posterior for any model, from its log density alone."""
