"""A rule learner at fixed parameter values: its posterior and its predictions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cogfit.models.concepts.language.grammar import Grammar
from cogfit.models.concepts.posterior_kernel import (
    HYPOTHESIS_COUNT,
    MEMBERS_OFFSET,
    SHARE,
    compute_posterior_predictions,
)
from cogfit.models.concepts.search.simplification import Simplifier
from cogfit.models.concepts.search.space import POSTERIOR_KEYS, compute_class_log_prior
from cogfit.models.concepts.stimuli import StimulusIndex
from cogfit.models.tensors import Arrays, Tensor
from cogfit.utils.errors import InputError, require_known


def compute_error_cost(reliability: float | Tensor, label_count: int | Tensor) -> float | Tensor:
    """Compute the log-likelihood lost per error, when P(label | h) = α·[match] + (1 − α) / K."""
    return np.log1p(label_count * reliability / (1 - reliability))


@dataclass(frozen=True, eq=False, repr=False)
class Learner:
    """A rule learner at fixed parameter values, on the stimuli of one table.

    Get one from `theory.learner(data)`, or from a fit with
    `cogfit.analyses.concepts.beliefs.learner_of`. It reads no responses, and has no lapses.

    Parameters
    ----------
    grammar : Grammar
        The prior over formulas.
    stimuli : StimulusIndex
        The objects and their labels.
    space : dict of numpy.ndarray
        The hypotheses that the search found: the result of the theory's `prepare`.
    reliability : float, default 0.9
        α, the probability that a label follows the rule. At least 0 and less than 1.
    memory_decay : float, default 0.5
        β. The set shown n sets ago has the weight n^-β.
    emphasis : float, default 1.0
        The factor on the cost of errors on objects labeled yes.
    rule_weight : float or numpy.ndarray, default 0.0
        The log factor on the weight of each of `grammar.rules`.

    Examples
    --------
    `dataclasses.replace` changes the parameters without a new search.

    >>> from dataclasses import replace
    >>> import cogfit
    >>> design = cogfit.design("piantadosi2010", subjects=1, sets=10, concepts=["blue"])
    >>> learner = cogfit.models.SimpleBoolean(max_size=2).learner(design)
    >>> replace(learner, memory_decay=2.0).memory_decay
    2.0
    """

    grammar: Grammar
    stimuli: StimulusIndex
    space: Arrays
    reliability: float = 0.9
    memory_decay: float = 0.5
    emphasis: float = 1.0
    rule_weight: float | np.ndarray = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.reliability < 1:
            raise InputError(
                f"`reliability` must be at least 0 and less than 1, got {self.reliability}."
            )
        for name, value in ("memory_decay", self.memory_decay), ("emphasis", self.emphasis):
            if not value >= 0:
                raise InputError(f"`{name}` must be at least 0, got {value}.")
        if self.stimuli.is_symmetric and self.emphasis != 1:
            raise InputError(
                "`emphasis` must be 1 on a learning table, where neither label is yes, got "
                f"{self.emphasis}."
            )

    def _run_posterior_kernel(
        self, set_indices: np.ndarray, positions: np.ndarray, labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's share (rows,), and the concatenated posteriors of the rows' sets."""
        weights = self.grammar.weights * np.exp(self.rule_weight)
        cost = compute_error_cost(self.reliability, len(self.stimuli.data.labels))
        ones = np.ones(len(set_indices))
        values, _, packed_posteriors = compute_posterior_predictions(
            compute_class_log_prior(self.space, self.grammar.normalize_weights(weights)),
            ones[:, None] * cost,
            ones * self.emphasis,
            ones * self.memory_decay,
            set_indices,
            positions,
            labels,
            *(self.space[key] for key in POSTERIOR_KEYS),
        )
        return values[:, 0, SHARE], packed_posteriors.view(np.float32)

    def compute_shares(self) -> np.ndarray:
        """Compute the posterior mass of the hypotheses that give each answer.

        Returns
        -------
        numpy.ndarray
            Objects × labels: the probabilities of `predictions`, in the same order.
        """
        stimuli = self.stimuli
        label_count = len(stimuli.data.labels)
        objects, labels = np.divmod(np.arange(len(stimuli.labels) * label_count), label_count)
        shares, _ = self._run_posterior_kernel(
            stimuli.set_of_object[objects], stimuli.position[objects], labels
        )
        return shares.reshape(-1, label_count)

    def predictions(self) -> pd.DataFrame:
        """Predict the answer for each object, given the labels of the earlier sets.

        Returns
        -------
        pandas.DataFrame
            One row per object, with `sequence`, `set`, `object`, the features, `label`, and one
            column of probabilities per label of the table, such as `yes` and `no`.

        Examples
        --------
        >>> import cogfit
        >>> design = cogfit.design("piantadosi2010", subjects=1, sets=10, concepts=["blue"])
        >>> table = cogfit.models.SimpleBoolean(max_size=2).learner(design).predictions()
        >>> last_set = table[table["set"] == 10]
        >>> (last_set["yes"] > 0.5).equals(last_set["label"] == "yes")
        True
        """
        data = self.stimuli.data
        columns = ["sequence", "set", "object", *data.list_columns("feature"), "label"]
        objects = data.rows[columns].iloc[self.stimuli.first_row].reset_index(drop=True)
        return objects.join(pd.DataFrame(self.compute_shares(), columns=data.labels))

    def posterior(self, sequence: str, top: int | None = 5) -> pd.DataFrame:
        """List the most probable hypotheses before each set of a sequence.

        Parameters
        ----------
        sequence : str
            A value of the table's `sequence` column. By default that is the concept's name. In a
            learning table it is a subject and a problem: see `search_report`.
        top : int or None, default 5
            The number of hypotheses per set, or None for all that the search kept.

        Returns
        -------
        pandas.DataFrame
            With the columns `set`, `formula` and `probability`. A formula represents all formulas
            that give the same answers on this sequence, and is the shortest of those found.

        Examples
        --------
        >>> import cogfit
        >>> design = cogfit.design("piantadosi2010", subjects=1, sets=10, concepts=["blue"])
        >>> learner = cogfit.models.SimpleBoolean(max_size=2).learner(design)
        >>> learner.posterior("blue", top=1)["formula"].iloc[-1]
        "color(x) == 'blue'"
        """
        require_known("sequence", [sequence], self.stimuli.sequence_names)
        sets = self.stimuli.data.rows.iloc[self.stimuli.first_row_of_set]
        set_indices = np.flatnonzero(sets["sequence"] == sequence)
        hypothesis_counts = self.space["layout"][set_indices, HYPOTHESIS_COUNT]
        offset = self.space["layout"][set_indices[0], MEMBERS_OFFSET]
        classes = self.space["members"][offset : offset + hypothesis_counts.sum()]
        zeros = np.zeros_like(set_indices)
        _, probabilities = self._run_posterior_kernel(set_indices, positions=zeros, labels=zeros)
        table = pd.DataFrame(
            {
                "set": sets["set"].to_numpy()[set_indices].repeat(hypothesis_counts),
                "formula": classes,
                "probability": probabilities[: len(classes)].astype(float),
            }
        ).sort_values(["set", "probability"], ascending=[True, False])
        table = table.groupby("set").head(top or len(table)).reset_index(drop=True)
        formulas = self._format_classes(table["formula"].unique(), sequence)
        return table.assign(formula=table["formula"].map(formulas))

    def _format_classes(self, classes: np.ndarray, sequence: str) -> dict[int, str]:
        sequences = self.stimuli.split_sequences(self.grammar.features)
        sequence_index = self.stimuli.sequence_names.index(sequence)
        simplifier = Simplifier(self.grammar, sequences[sequence_index])
        formulas = {}
        for class_index in classes:
            tokens = simplifier.simplify_tokens(self.space["example"][class_index])
            is_negated = self.stimuli.is_symmetric and bool(self.space["is_negated"][class_index])
            formula = self.grammar.format_tokens(tokens)
            formulas[class_index] = self.stimuli.format_hypothesis(formula, is_negated)
        return formulas

    def search_report(self) -> pd.DataFrame:
        """Report the extent and the convergence of the search for hypotheses.

        Returns
        -------
        pandas.DataFrame
            One row per `sequence`, with these columns:

            - `enumerated_size`: all formulas with up to this many primitives were enumerated;
            - `classes`: the number of classes found;
            - `most_kept`: the maximum number of classes kept for one set;
            - `fewest_errors`: the minimum number of errors of any class on the whole sequence;
            - `contradictions`: the errors that are unavoidable, because a set recurs with other
              labels;
            - `mean_shift`, `largest_shift`: the mean and maximum, over sets, of the change in the
              predictions at the last doubling. NaN if `doublings` is 0.

        Examples
        --------
        >>> import cogfit
        >>> design = cogfit.design("piantadosi2010", subjects=1, sets=10, concepts=["blue"])
        >>> learner = cogfit.models.SimpleBoolean(max_size=2).learner(design)
        >>> learner.search_report()["fewest_errors"].tolist()
        [0]
        """
        space = self.space
        first_sets = self.stimuli.sequence_starts[:-1]
        set_counts = np.diff(self.stimuli.sequence_starts)
        sequences = self.stimuli.split_sequences(self.grammar.features)
        return pd.DataFrame(
            {
                "sequence": self.stimuli.sequence_names,
                "enumerated_size": space["enumerated_size"],
                "classes": space["n_classes"],
                "most_kept": np.maximum.reduceat(space["layout"][:, HYPOTHESIS_COUNT], first_sets),
                "fewest_errors": space["fewest_errors"],
                "contradictions": [sequence.count_contradictions() for sequence in sequences],
                "mean_shift": np.add.reduceat(space["shift"], first_sets) / set_counts,
                "largest_shift": np.maximum.reduceat(space["shift"], first_sets),
            }
        )
