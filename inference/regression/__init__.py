"""What a fit says about the predictors of its formulas."""
