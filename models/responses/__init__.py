"""Response models: from magnitudes to a choice, or a choice with its time."""
