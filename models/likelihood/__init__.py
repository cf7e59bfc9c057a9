"""A theory on a table: merged trials, compiled evaluation and the PyMC model."""
