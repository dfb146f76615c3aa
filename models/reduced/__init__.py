"""Models with their group effects or their rows summed out, in coordinates that suit NUTS."""
