"""BARTlet's learning stage (sections 2.2 and 2.3): from features and examples to magnitudes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pymc as pm

from cogfit.datasets.schemas.comparison_ranges import get_dimension_column
from cogfit.datasets.table import Table
from cogfit.models.magnitudes.displays import list_dimensions
from cogfit.models.magnitudes.learning.predicate import Weights, learn_predicate
from cogfit.models.magnitudes.learning.ranking import fit_rank_svm
from cogfit.models.magnitudes.learning.regression import Regression, build_regression_model
from cogfit.models.specification import Spec
from cogfit.models.tensors import Arrays
from cogfit.utils.cache.arrays import cached
from cogfit.utils.errors import InputError

MAX_EXAMPLES = 2_000
MAX_PAIR_VALUES = 50_000_000
MIN_DRAWS = 100
# Items whose features are all zero would have no variance, and a pair of them gives 0 / 0.
MIN_VARIANCE = 1e-12

type ItemPairs = Sequence[tuple[str, str]] | np.ndarray | pd.DataFrame


@dataclass(frozen=True, eq=False)
class Training:
    """The training data of one dimension. `Training.of` builds it from item names.

    Parameters
    ----------
    features : numpy.ndarray
        Items × features.
    pairs : numpy.ndarray
        Pairs × 2: the indices of the greater and the lesser item.
    examples : numpy.ndarray
        The indices of the items that are labeled.
    positive : numpy.ndarray
        Whether each example is positive.

    Examples
    --------
    >>> features = pd.DataFrame({"weight": [2.0, 0.0, -2.0]}, ["whale", "cat", "fly"])
    >>> examples = pd.Series({"whale": True, "fly": False})
    >>> Training.of(features, [("cat", "fly")], examples).pairs.tolist()
    [[1, 2]]
    """

    features: np.ndarray
    pairs: np.ndarray
    examples: np.ndarray
    positive: np.ndarray

    @classmethod
    def of(cls, features: pd.DataFrame, pairs: ItemPairs, examples: pd.Series) -> Training:
        """Build the training data from item names.

        Parameters
        ----------
        features : pandas.DataFrame
            Items × features, indexed by item name.
        pairs : sequence of (str, str), or a table with two columns
            The names of the greater and the lesser item. It may be empty.
        examples : pandas.Series
            True for a positive example and False for a negative one, indexed by item name.

        Returns
        -------
        Training
        """
        values = features.to_numpy(float)
        if not np.isfinite(values).all():
            raise InputError("Every feature of every item must be a finite number.")
        if not 0 < len(examples) <= MAX_EXAMPLES or len(pairs) * values.shape[1] > MAX_PAIR_VALUES:
            raise InputError(
                f"Learning takes 1 to {MAX_EXAMPLES:,} examples, and up to {MAX_PAIR_VALUES:,} "
                f"pairs × features. There are {len(examples):,} examples and {len(pairs):,} pairs."
            )
        return cls(
            features=values,
            pairs=_find_item_indices(features, np.ravel(pairs)).reshape(-1, 2),
            examples=_find_item_indices(features, np.ravel(examples.index)),
            positive=examples.to_numpy(bool),
        )


@dataclass(frozen=True, kw_only=True)
class MagnitudeLearner(Spec):
    """Learns weights from ordered pairs, then refines them on positive and negative examples.

    Parameters
    ----------
    prior_scale : float, optional
        The factor on RankSVM's weights that gives the prior mean; 0 ignores the pairs. By default,
        the prior mean gets the norm of the weights that are learned without the pairs.
    penalty : float, default 0.1
        RankSVM's cost of a misordered pair.
    posterior : {"exact", "variational"}, default "exact"
        "exact" samples with NUTS. "variational" is the paper's Gaussian, which is narrower.
    draws : int, default 1000
        The draws of each of four chains.
    seed : int, default 0

    Examples
    --------
    >>> features = pd.DataFrame({"weight": [2.0, 0.0, -2.0]}, ["whale", "cat", "fly"])
    >>> training = Training.of(features, [], pd.Series({"whale": True, "fly": False}))
    >>> weights = MagnitudeLearner(posterior="variational").learn(training)
    >>> mean, variance = weights.magnitudes(training.features)
    >>> features.index[mean.argmax()]
    'whale'
    """

    prior_scale: float | None = None
    penalty: float = 0.1
    posterior: Literal["exact", "variational"] = "exact"
    draws: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        scale = self.prior_scale or 0
        if not (isinstance(scale, int | float) and scale >= 0):
            raise InputError(f"`prior_scale` must be a non-negative number, got {scale!r}.")
        if not self.penalty > 0:
            raise InputError(f"`penalty` must be positive, got {self.penalty}.")
        if self.draws < MIN_DRAWS:
            raise InputError(f"`draws` must be at least {MIN_DRAWS}, got {self.draws}.")
        if self.seed < 0:
            raise InputError(f"`seed` must be non-negative, got {self.seed}.")

    def compute_prior_mean(self, training: Training) -> np.ndarray:
        """Compute the mean of the empirical prior from the ordered pairs.

        Parameters
        ----------
        training : Training

        Returns
        -------
        numpy.ndarray
            One entry per feature.
        """
        zero_mean = np.zeros(training.features.shape[1])
        if self.prior_scale == 0 or not len(training.pairs):
            return zero_mean
        greater, lesser = training.features[training.pairs.T]
        ranking = fit_rank_svm(greater - lesser, self.penalty)
        if self.prior_scale is not None or not ranking.any():
            return (self.prior_scale or 0) * ranking
        target_norm = np.linalg.norm(self._infer_weights(training, zero_mean).mean)
        return ranking * target_norm / np.linalg.norm(ranking)

    def build(self, training: Training) -> pm.Model:
        """Build the PyMC model over all features.

        Parameters
        ----------
        training : Training

        Returns
        -------
        pymc.Model
            Its variable `shift` is the weights minus their prior mean.
        """
        features = training.features[training.examples]
        baseline = features @ self.compute_prior_mean(training)
        positive = training.positive.astype(float)
        return build_regression_model(Regression(features, baseline, positive))

    def learn(self, training: Training) -> Weights:
        """Infer the posterior of the feature weights.

        Parameters
        ----------
        training : Training

        Returns
        -------
        Weights
            Its `magnitudes(features)` gives the means and variances of any items.
        """
        return self._infer_weights(training, self.compute_prior_mean(training))

    def magnitudes(self, data: Table) -> Arrays:
        """Learn the magnitudes of all items of a comparison table, or read them from the cache.

        Parameters
        ----------
        data : Table
            Its items have features and examples.

        Returns
        -------
        dict of numpy.ndarray
            `magnitude_mean` and `magnitude_variance`, each dimensions × items.
        """
        results = [
            cached(
                _learn_magnitudes,
                self,
                _extract_training(data, dimension),
                uses=(learn_predicate, fit_rank_svm),
            )
            for dimension in list_dimensions(data)
        ]
        return {key: np.array([result[key] for result in results]) for key in results[0]}

    def _infer_weights(self, training: Training, prior_mean: np.ndarray) -> Weights:
        return learn_predicate(
            training.features[training.examples],
            training.positive,
            prior_mean,
            exact=self.posterior == "exact",
            draws=self.draws,
            seed=self.seed,
        )


def has_training_examples(data: Table) -> bool:
    """Whether the table of items has columns of features and of examples."""
    columns = list(data.extras.get("items", ()))
    return all(
        any(column.startswith(prefix) for column in columns) for prefix in ("feature_", "example")
    )


def _find_item_indices(features: pd.DataFrame, names: np.ndarray) -> np.ndarray:
    indices = features.index.get_indexer(names)
    if (indices < 0).any():
        raise InputError(f"The item {names[indices.argmin()]!r} has no features.")
    return indices


def _learn_magnitudes(learner: MagnitudeLearner, training: Training) -> Arrays:
    mean, variance = learner.learn(training).magnitudes(training.features)
    return {"magnitude_mean": mean, "magnitude_variance": np.maximum(variance, MIN_VARIANCE)}


def _extract_training(data: Table, dimension: str) -> Training:
    items = data.extras["items"] if has_training_examples(data) else pd.DataFrame({"item": []})
    items = items.set_axis(items["item"].astype(str))
    examples = get_dimension_column(items, "example", dimension)
    if examples is None or examples.isna().all():
        raise InputError(
            "To learn magnitudes, the table of items (--items) needs columns 'feature_NAME', and "
            f"some items marked positive or negative in {f'example_{dimension}'.rstrip('_')!r}."
        )
    pairs = _select_pairs(data, dimension)[["greater", "lesser"]]
    return Training.of(items.filter(regex="^feature_"), pairs, examples.dropna() == "positive")


def _select_pairs(data: Table, dimension: str) -> pd.DataFrame:
    pairs = data.extras.get("pairs", pd.DataFrame(columns=["greater", "lesser"]))
    if "dimension" not in pairs:
        return pairs
    if dimension:
        pairs = pairs[pairs["dimension"].str.casefold() == dimension.casefold()]
    elif pairs["dimension"].nunique() > 1:
        raise InputError("The pairs are of several dimensions. Give the trials a `dimension`.")
    if pairs.empty:
        raise InputError(f"No pair is of the dimension {dimension!r}. Add some, or correct it.")
    return pairs
