"""The closed-form decision rules."""
