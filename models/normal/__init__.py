"""Models with normal noise."""
