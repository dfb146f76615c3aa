"""The commands that analyse data."""
