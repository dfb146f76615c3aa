"""Turning a form into code that evaluates its density, and keeping that code."""
