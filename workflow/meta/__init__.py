"""Meta-analysis, from a table of studies as it is kept to a forest plot."""
