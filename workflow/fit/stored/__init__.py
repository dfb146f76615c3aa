"""What a saved file holds of a fit."""
