"""Groups of responses for predictive checks and plots."""
