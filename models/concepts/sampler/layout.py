"""The arrays that the kernels of the hypothesis sampler share.

`table` has the parameters, as (segments, columns). A *segment* is a run of rows with equal values.
"""

from typing import NamedTuple

import numpy as np

# The columns of `table`. MISMATCH_RATIO is the likelihood of a label under a rule that it
# contradicts, relative to one that it confirms.
MISMATCH_RATIO = 0
FORGETTING = 1
ADHERENCE = 2
ERROR_SWITCH = 3
SPONTANEOUS_SWITCH = 4
ABANDONMENT = 5
RESUMPTION = 6
# Each of these has two columns: for the memory of labels, and for that of responses.
MEMORY_WEIGHT = 7
SPECIFICITY = 9
RETENTION = 11
RECENCY = 13
# One column for each label but the first, relative to the first.
BIAS = 15


class Trials(NamedTuple):
    """The rows of one sequence, in the order shown. The Ops take them as (fields, all rows)."""

    is_first: np.ndarray
    is_set_start: np.ndarray
    segment: np.ndarray
    stimulus: np.ndarray  # the object in its set, as an index in `matches`
    exemplar: np.ndarray  # the object alone, as an index in `distances`
    label: np.ndarray  # -1 without feedback
    observed: np.ndarray  # -1 without a response
    response: np.ndarray  # the response whose probability is computed
