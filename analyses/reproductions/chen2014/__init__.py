"""Chen, Lu & Holyoak (2014)."""
