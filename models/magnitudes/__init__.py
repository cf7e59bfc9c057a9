"""Theories of how people compare magnitudes."""
