"""Convergence, modes, bounds and the verdict."""
