"""Model comparison and cross-validation."""
