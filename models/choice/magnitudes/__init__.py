"""Accounts of how strongly a trial supports each option."""
