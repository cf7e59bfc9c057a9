"""The hypotheses of all sequences of a table, as the flat arrays that the kernels read.

Saved fits store these keys:

- per set: `layout` (see `posterior_kernel`), and `shift`, the effect of the last doubling;
- per hypothesis of a set: `members` (class indices), `errors` on the earlier sets with feedback,
  and `outputs`;
- per class: `term_starts` (see `prior_kernel`), `log_prior`, `example`, its shortest known
  expression, and `is_negated`, whether that describes the second of two symmetric labels;
- per term: `term_recipe`, an index in `recipes` (the monomials), and `multiplicity`;
- per sequence: `enumerated_size`, `n_classes` and `fewest_errors`.
"""

from concurrent.futures import wait

import numpy as np
from numpy.typing import ArrayLike

from cogfit.datasets.table import find_distinct_rows
from cogfit.models.concepts.language.grammar import Grammar
from cogfit.models.concepts.prior_kernel import compute_class_masses
from cogfit.models.concepts.search.driver import Search, find_hypotheses
from cogfit.models.concepts.stimuli import StimulusIndex
from cogfit.models.tensors import Arrays
from cogfit.utils.cache.arrays import cache_on_disk
from cogfit.utils.cores import create_thread_pool
from cogfit.utils.errors import InputError
from cogfit.utils.progress import show_progress

MAX_ERROR_BYTES = 1_000_000_000
PROGRESS_DELAY_SECONDS = 2
# The trailing arguments of `compute_class_masses` and of `compute_posterior_predictions`.
PRIOR_KEYS = ("recipes", "term_starts", "term_recipe", "multiplicity")
POSTERIOR_KEYS = ("layout", "members", "errors", "outputs")
_CONCATENATED_KEYS = (
    "errors",
    "outputs",
    "multiplicity",
    "example",
    "is_negated",
    "shift",
    "enumerated_size",
    "n_classes",
    "fewest_errors",
)


def build_hypothesis_space(grammar: Grammar, stimuli: StimulusIndex, search: Search) -> Arrays:
    """Search every sequence in parallel threads, or load its result from the disk cache."""
    if stimuli.feedback_set_counts.sum() * search.hypotheses * 2 > MAX_ERROR_BYTES:
        raise InputError(
            f"{len(stimuli.sequence_starts) - 1:,} sequences of up to "
            f"{stimuli.earlier_set_counts.max() + 1} sets need over {MAX_ERROR_BYTES // 10**9} GB "
            "for their hypotheses. Fit them in parts, or keep fewer: search=Search(hypotheses=...)."
        )
    find_cached = cache_on_disk(find_hypotheses)
    executor = create_thread_pool()
    try:
        futures = [
            executor.submit(find_cached, grammar.language, grammar.features, sequence, search)
            for sequence in stimuli.split_sequences(grammar.features)
        ]
        is_slow = bool(wait(futures, PROGRESS_DELAY_SECONDS).not_done)
        results = []
        with show_progress("Finding hypotheses", len(futures), show=is_slow) as report_progress:
            for future in futures:
                results.append(future.result())
                report_progress(len(results))
    finally:
        executor.shutdown(cancel_futures=True)
    return _merge_results(results, grammar, stimuli)


def compute_class_log_prior(space: Arrays, probabilities: np.ndarray) -> np.ndarray:
    """Compute the log prior of each class, given the probability of each production."""
    masses, _ = compute_class_masses(probabilities, *(space[key] for key in PRIOR_KEYS))
    return np.log(masses)


def _compute_offsets(sizes: ArrayLike) -> np.ndarray:
    """Compute the start of each block, followed by the end of the last."""
    return np.append(0, np.cumsum(sizes))


def _build_layout(hypothesis_counts: np.ndarray, stimuli: StimulusIndex) -> np.ndarray:
    return np.column_stack(
        [
            hypothesis_counts,
            stimuli.feedback_set_counts,
            _compute_offsets(hypothesis_counts)[:-1],
            _compute_offsets(hypothesis_counts * stimuli.feedback_set_counts)[:-1],
            _compute_offsets(hypothesis_counts * np.diff(stimuli.set_starts))[:-1],
        ]
    )


def _merge_results(results: list[Arrays], grammar: Grammar, stimuli: StimulusIndex) -> Arrays:
    merged = {key: np.concatenate([result[key] for result in results]) for key in results[0]}
    class_offsets = _compute_offsets([len(result["n_terms"]) for result in results])[:-1]
    member_counts = [len(result["members"]) for result in results]
    members = merged["members"] + class_offsets.repeat(member_counts)
    term_starts = _compute_offsets(merged["n_terms"])
    monomials = -np.sort(-merged["tokens"], axis=1)
    distinct_rows, term_monomials = find_distinct_rows(monomials)
    # Sorting by degree makes the exit branch of the kernel's inner loop predictable.
    order = np.argsort((monomials[distinct_rows] >= 0).sum(axis=1), kind="stable")
    space = {
        "layout": _build_layout(merged["n_members"], stimuli),
        "members": members.astype(np.int32),
        "recipes": monomials[distinct_rows[order]],
        "term_starts": term_starts,
        "term_recipe": np.argsort(order)[term_monomials].astype(np.int32),
        **{key: merged[key] for key in _CONCATENATED_KEYS},
    }
    return space | {"log_prior": compute_class_log_prior(space, grammar.probabilities)}
