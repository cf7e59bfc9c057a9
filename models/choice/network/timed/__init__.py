"""The joint likelihood of the network's choice and its time."""
