"""Pointwise LOO and WAIC."""
