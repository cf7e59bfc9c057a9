"""Reports, and their output files."""
