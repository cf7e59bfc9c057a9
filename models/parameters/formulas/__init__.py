"""Regression formulas: their syntax, and their terms as columns of a design matrix."""
