"""Predictive plots and learned magnitudes, for comparison experiments."""
