"""Predictive plots and the beliefs of a fitted learner, for concept learning."""
