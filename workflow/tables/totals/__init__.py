"""Rows that sum up other rows, and would count every observation twice."""
