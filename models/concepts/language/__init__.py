"""Primitives, grammars and formulas."""
