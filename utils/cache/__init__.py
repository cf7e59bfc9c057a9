"""One disk cache format, with one hashing scheme."""
