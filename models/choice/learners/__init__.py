"""Accounts of magnitudes that learn from the feedback of each trial."""
