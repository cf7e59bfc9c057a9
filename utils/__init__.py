"""Errors, files, caches, cores and progress. Nothing here knows the domain."""
