"""BARTlet's learning stage."""
