"""Piantadosi, Tenenbaum & Goodman (2010)."""
