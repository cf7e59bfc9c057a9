"""The winner-take-all network: its simulator and its smooth likelihood."""
