"""Parameters: their declarations, priors and links, and one linear predictor for each."""
