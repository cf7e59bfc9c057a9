"""The search for hypotheses."""
