"""What all models of choices with times share: the window, the deadline and contaminants."""
