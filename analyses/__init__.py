"""Plots, reports, and one reproduction per paper."""
