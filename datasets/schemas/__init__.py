"""The kinds of table, and the validation of each."""
