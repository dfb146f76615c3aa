"""The check of draws against a reference."""
