"""Built-in experiments without responses."""
