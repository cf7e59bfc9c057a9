"""What a response consists of: a choice alone, or a choice with its time."""
