"""Wills et al. (2000)."""
