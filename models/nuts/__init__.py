"""NUTS through nutpie: the settings, the adapter and the retry policy."""
