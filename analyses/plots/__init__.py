"""Figures for any theory."""
