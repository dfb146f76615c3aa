"""Fitting a model, and showing the fit."""
