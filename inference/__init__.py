"""Sampling, diagnostics, comparison, recovery and saved fits. Nothing here names a theory."""
