"""Predictive plots and the test of the ratio rule, for theories of choice."""
