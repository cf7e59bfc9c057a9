"""Summaries of concept learning: learning curves, and shares by label, object and subject."""

import numpy as np

from cogfit.datasets.table import Table
from cogfit.models.concepts.stimuli import YES, StimulusIndex
from cogfit.models.summaries.factors import (
    Factor,
    Summaries,
    get_grouping_factors,
    mask_correct_labels,
    summarize_labels,
)


def define_concept_summaries(data: Table) -> Summaries:
    """Define the summaries that the predictive check compares for a concept table."""
    labels = np.arange(len(data.labels))
    accuracy = Factor(np.where(mask_correct_labels(data), 0, -1), ["accuracy"])
    stimuli = StimulusIndex(data)
    set_index = stimuli.earlier_set_counts[stimuli.set_of_row]
    sets = Factor(set_index[:, None], [f"in set {i + 1}" for i in range(set_index.max() + 1)])
    factors = [sets, *get_grouping_factors(data)]
    if len(data.levels("concept")) > 1:
        concepts = Factor.from_column(data, "concept").format_names("on the concept “{}”")
        factors += [concepts, concepts.cross_with(sets)]
    template = "share of yes for object {} in set {} of “{}”"
    objects = Factor.from_combinations(data, template, "object", "set", "sequence")
    return Summaries(
        [
            *summarize_labels(data),
            *(accuracy.cross_with(factor) for factor in factors),
            objects.select_responses(labels == YES),
        ]
    )
