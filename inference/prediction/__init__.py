"""Predictive simulations and checks."""
