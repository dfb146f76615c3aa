"""Regression of counts: the binomial, Poisson and negative binomial families."""
