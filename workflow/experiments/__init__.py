"""A/B tests from a table with a row for each user."""
