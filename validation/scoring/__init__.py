"""Draws matched to a reference, and carried through it to normal scores."""
