"""The pictures of exact answers."""
