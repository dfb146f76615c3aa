"""League tables and multi-site trials that allow for covariates, on a regression."""
