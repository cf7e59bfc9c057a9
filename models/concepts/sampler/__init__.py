"""The hypothesis sampler: a learner that holds one rule at a time."""
