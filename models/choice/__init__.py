"""Choice in categorization: any account of magnitudes, crossed with any decision rule."""
