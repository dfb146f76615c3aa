"""Whole analyses, from a table of raw rows."""
