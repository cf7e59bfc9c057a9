"""Magnitudes from similarity to each person's own training items, or to their averages."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import pytensor.tensor as pt

from cogfit.datasets.sequences import is_learning_table, require_learning_table
from cogfit.datasets.table import Table, find_distinct_rows
from cogfit.models.choice.learners.similarity import (
    ExemplarLearner,
    PrototypeLearner,
    SimilarityLearner,
    declare_attention,
)
from cogfit.models.choice.magnitudes import curves
from cogfit.models.choice.magnitudes.base import Magnitudes, make_lognormal_prior
from cogfit.models.choice.magnitudes.similarity_kernel import compute_log_similarity
from cogfit.models.choice.magnitudes.training import StudiedItems, require_built_in
from cogfit.models.kernel import RowKernel, broadcast_to_rows
from cogfit.models.parameters.declaration import Parameter
from cogfit.models.parameters.supports import TabulatedRange
from cogfit.models.tensors import Arrays, ParameterValues, Tensor, TrialInputs
from cogfit.utils.cache.arrays import cached
from cogfit.utils.errors import InputError

_compute_log_similarity = RowKernel(compute_log_similarity, (2, 2, 3))


class StoredItems(NamedTuple):
    """The items in memory, in the layout that `compute_log_similarity` describes."""

    items: np.ndarray
    bounds: np.ndarray
    sizes: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Exemplar(Magnitudes):
    """The generalized context model: Σ exp(−specificity × distance) over a category's items.

    On a learning table it stores each labeled item, and also has `forgetting` and `background`.

    Parameters
    ----------
    attention : bool, default False
        Whether the weights of the features are free. Otherwise they are equal. They sum to one.
    metric : {"city-block", "euclidean"}, default "city-block"
        The distance between two stimuli.
    distance : float, optional
        A typical distance, which scales the prior and the range of the specificity. By default,
        the mean distance between training items.
    similarity : {"exponential", "gaussian"}, default "exponential"
        "gaussian" squares specificity × distance. It needs a learning table.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> design = cogfit.design("wills-experiment-2", subjects=2)
    >>> theory = Luce(magnitudes=Exemplar(attention=True), pooled=True)
    >>> theory.describe(design)["parameter"].tolist()
    ['sensitivity', 'specificity', 'attention']
    """

    positive: ClassVar[bool] = True
    default_rule: ClassVar[str] = "luce"
    learner_class: ClassVar[type[SimilarityLearner]] = ExemplarLearner

    attention: bool = False
    metric: Literal["city-block", "euclidean"] = "city-block"
    distance: float | None = None
    similarity: Literal["exponential", "gaussian"] = "exponential"

    def settle(self, data: Table, named: Callable[[str], bool]) -> Magnitudes:
        if is_learning_table(data):
            require_built_in(self)
            return self.learner_class(**asdict(self)).settle(data, named)
        if self.similarity == "gaussian":
            require_learning_table(data, f"{self.name}(similarity=gaussian)")
        items = StudiedItems.from_table(data).items
        power = 2 if self.metric == "euclidean" else 1
        shuffled = items[np.random.default_rng(0).permutation(len(items))]
        mean_distance = np.mean(np.abs(items - shuffled) ** power) ** (1 / power)
        distance = self.distance or float(f"{mean_distance:.2g}") or 1.0
        attention = (self.attention or named("attention")) and items.shape[1] > 1
        return replace(self, attention=attention, distance=distance)

    @property
    def _specificity_support(self) -> TabulatedRange:
        return TabulatedRange(0.04 / (self.distance or 1), 160 / (self.distance or 1))

    def parameters(self, data: Table, noise_sd: float) -> list[Parameter]:
        specificity = Parameter(
            "specificity",
            make_lognormal_prior(4 / (self.distance or 1)),
            "fall of similarity with distance",
            support=self._specificity_support,
        )
        return [specificity, declare_attention(data)] if self.attention else [specificity]

    def _encode_items(self, studied: StoredItems) -> StoredItems:
        """Convert the studied items to those that are kept in memory."""
        return studied

    def prepare(self, data: Table) -> Arrays:
        training = StudiedItems.from_table(data)
        person_count = len(training.start) - 1
        label_count = training.label_count
        group = training.person_of_item * label_count + training.category
        group_sizes = np.bincount(group, minlength=person_count * label_count)
        _require_offered_categories(data, training, group_sizes.reshape(person_count, label_count))
        # A stage is a person after a number of training items at which they were tested.
        first_probes, stage_of_probe = find_distinct_rows(training.person, training.studied_count)
        first_group = training.person[first_probes, None] * label_count
        studied = StoredItems(
            items=training.items[np.argsort(group, kind="stable")],
            bounds=np.cumsum([0, *group_sizes])[first_group + np.arange(label_count + 1)],
            sizes=training.count_by_category()[first_probes],
        )
        stored = self._encode_items(studied)
        is_euclidean = np.array(self.metric == "euclidean")
        if self.attention:
            return {
                "probes": training.probes,
                "person": stage_of_probe,
                "items": stored.items,
                "bounds": stored.bounds,
                "sizes": stored.sizes,
                "euclidean": is_euclidean,
            }
        return cached(
            _tabulate_similarity,
            self._specificity_support,
            training.probes,
            stage_of_probe,
            stored,
            is_euclidean,
        )

    def inputs(self, data: Table, prepared: Arrays) -> Arrays:
        return {"probe": StudiedItems.from_table(data).probe_of_row}

    def examples(self, data: Table) -> np.ndarray:
        return np.zeros(data.offered.shape)

    def typical_gap(self, data: Table) -> float:
        return 0.5

    def extremes(self, data: Table) -> tuple[float, float]:
        return 0.0, 1.0

    def log_strength(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        if not self.attention:
            return curves.interpolate_magnitudes(p.specificity, self._specificity_support, x)
        specificity = broadcast_to_rows(p.specificity, x)
        attention = broadcast_to_rows(p.attention, x)
        # In a saved fit without `sizes`, every test follows all of the training.
        sizes = x.sizes if "sizes" in x else x.bounds[:, 1:] - x.bounds[:, :-1]
        return _compute_log_similarity(
            specificity,
            attention,
            x.probe,
            x.probes,
            x.person,
            x.items,
            x.bounds,
            sizes,
            x.euclidean,
        )[0]

    def value(self, p: ParameterValues, x: TrialInputs) -> Tensor:
        """Each category's share of all similarity, offered or not."""
        return pt.special.softmax(self.log_strength(p, x), axis=1)


@dataclass(frozen=True, kw_only=True)
class Prototype(Exemplar):
    """exp(−specificity × distance) to the average of a category's items.

    See Also
    --------
    Exemplar : Has the same options.

    Examples
    --------
    >>> import cogfit
    >>> from cogfit.models import Luce
    >>> design = cogfit.design("wills-experiment-2", subjects=2)
    >>> theory = Luce(magnitudes=Prototype(metric="euclidean"), pooled=True)
    >>> theory.describe(design)["parameter"].tolist()
    ['sensitivity', 'specificity']
    """

    learner_class: ClassVar[type[SimilarityLearner]] = PrototypeLearner

    def _encode_items(self, studied: StoredItems) -> StoredItems:
        items, bounds, sizes = studied
        starts = bounds[:, :-1].ravel()
        edges = np.column_stack([starts, starts + sizes.ravel()]).ravel()
        # `reduceat` sums between consecutive edges, each of which must be a valid index.
        sums = np.add.reduceat(np.pad(items, [(0, 1), (0, 0)]), edges)[::2]
        means = sums / np.maximum(sizes, 1).reshape(-1, 1)
        stage_count, label_count = sizes.shape
        mean_bounds = np.arange(stage_count)[:, None] * label_count + np.arange(label_count + 1)
        return StoredItems(means, mean_bounds, np.minimum(sizes, 1))


def _require_offered_categories(data: Table, training: StudiedItems, totals: np.ndarray) -> None:
    """Raise if a trained person never studies an offered category. `totals` is people × labels."""
    row_totals = totals[training.person[training.probe_of_row]]
    is_missing = data.offered & (row_totals == 0) & row_totals.any(axis=1, keepdims=True)
    if is_missing.any():
        raise InputError(
            f"Not everyone in {data.name} studied an item of "
            f"{data.labels[is_missing.any(axis=0).argmax()]}, so nothing is similar to it. Add its "
            "training rows, or use magnitudes=delta_rule."
        )


def _tabulate_similarity(
    support: TabulatedRange,
    probes: np.ndarray,
    stage_of_probe: np.ndarray,
    stored: StoredItems,
    is_euclidean: np.ndarray,
) -> Arrays:
    """Fit splines to the log similarity as a function of the specificity, with equal attention."""
    attention = np.full(probes.shape, 1 / probes.shape[1])
    probe_indices = np.arange(len(probes))
    arguments = (attention, probe_indices, probes, stage_of_probe, *stored, is_euclidean)
    values = [
        compute_log_similarity(np.full(len(probes), specificity), *arguments)[0]
        for specificity in curves.make_grid(support)
    ]
    return curves.fit_splines(np.array(values))
