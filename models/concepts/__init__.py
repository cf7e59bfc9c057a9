"""Theories of how people learn concepts from labeled sets of objects."""
