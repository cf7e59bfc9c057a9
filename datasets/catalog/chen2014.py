"""The inputs of Chen, Lu & Holyoak (2014): animals' features, ratings and training examples."""
# ruff: noqa: E501

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from cogfit.datasets.catalog.downloads import DatasetSource
from cogfit.utils.errors import require_known

SOURCE = DatasetSource(
    name="chen2014",
    description="Features and rated size, fierceness, intelligence and speed of 77 animals; no trials",
    citation=(
        "Chen, D., Lu, H., & Holyoak, K. J. (2014). The discovery and comparison of symbolic "
        "magnitudes. Cognitive Psychology, 71, 27–54. Ratings: Holyoak & Mah (1981). "
        "Features: De Deyne et al. (2008)."
    ),
    terms="MIT.",
    url="https://raw.githubusercontent.com/sdawnchen/BARTlet/391560718f8fdbdf8536e278fd892380e052eb5e/",
    files={
        "data_animals_fierceness_leuven_processed.mat": "eba67f3a0821f2f9c1d87bd884aa02e1a1d6e6de13a0254fd6fb68d45084069b",
        "data_animals_fierceness_ratings.mat": "c537bfe92cbf4de9df75b40c0511f0c2eaa25a5c34e342af41a7c19e6aa955ae",
        "data_animals_hm_leuven_processed.mat": "2ab5116a9528d8c9e297d184fa11721f20923ac965127641c6fe58001b8d168a",
        "data_animals_hm_ratings.mat": "d18a5f0044054302f5424fb048ffe4ad6d997cb29536c238d886cbea9aac89c5",
        "data_animals_hm_topics_wiki_concat213_30r0.8_processed.mat": "d89e7a053b23c96ee06a59506401383259547ec5a989f79a381798b16f10c403",
        "data_animals_intelligence_leuven_processed.mat": "a642ec20cecaead597f9c57741dc4b3c7c317eb5f8543b2c3ca133de63844564",
        "data_animals_intelligence_ratings.mat": "f812fbc46ae2c6020e4cbdca00682919e2f65a191c3bced194b14ecfcc9e6a6e",
        "data_animals_size_leuven_processed.mat": "4e187e40710e7391c733aa667e9be7b420db43b0ff80d6868adf057d056bec34",
        "data_animals_size_ratings.mat": "2b88e77e838559bfc2dda950355563dc560113fd4e3e2a7ba01765e4c2035083",
        "data_animals_speed_leuven_processed.mat": "b8c7e3b4d7d5916a6464234b839eb319c01b5cecd05608b5fbe956694700f2be",
        "data_animals_speed_ratings.mat": "ca7b07b180aa1e56663687872497a811747b862b445ed2363220b66a44de2c80",
        "data_congruity_leuven_selpairs_fierceness.mat": "8adf710eefc62510288bde912a3e7adb525a8c3612ba1e441f69b1abe80cc0d4",
        "data_congruity_leuven_selpairs_intelligence.mat": "49a94bdbaf0b741b5ea4ca25f24414a2dd393a7a45bd91d0c93b910ae1f2bb3f",
        "data_congruity_leuven_selpairs_size.mat": "b1974106c7dc3c522a9a831c0a0cff5bee0a88d0adb349ca89e6695b28665732",
        "data_congruity_leuven_selpairs_size_middle2.mat": "c1762f003b380263a1227c94485a010ad10d7201e6d2b67a738d79a6a72c1272",
        "data_congruity_leuven_selpairs_speed.mat": "46fdde86b3465f00b2f41444d18dff422c8773cf0821087d10771d7589dc5559",
        "data_congruity_topics_selpairs_fierceness.mat": "cbb8f99fa0d9481e2343f99c66ef3338a0cd70d059c01d2467c786532b84d00b",
        "data_congruity_topics_selpairs_intelligence.mat": "c7f73e4e91e9353c34bb0cb1de096b37208f84cad22677296c1990114f0f9375",
        "data_congruity_topics_selpairs_size.mat": "86d90babe688f637b9dbcf953062c454b39e8d8393dc985e8c00e3d3204f23d5",
        "data_congruity_topics_selpairs_speed.mat": "c75524b029c0b6cf402ea100c5479050fe0371272325650bde9ffa4b83d593a4",
    },
)
DIMENSIONS = ("size", "fierceness", "intelligence", "speed")
FEATURE_FILES = {"leuven": "leuven", "topics": "topics_wiki_concat213_30r0.8"}
LANDMARK_COUNT = 3
RANDOM_PAIR_COUNT = 100


@dataclass(frozen=True, eq=False)
class AnimalInputs:
    """One of the paper's two feature representations of the animals, with their ratings.

    Attributes
    ----------
    ratings : DataFrame, shape (rated animals, dimensions)
        Human ratings from 0 to 10.
    features : DataFrame, shape (animals, features)
        Feature vectors. The Leuven inputs include training examples that were not rated.
    examples : dict of str to Series
        For each dimension, True for a positive example and False for a negative one, indexed by
        animal. An animal may appear twice.
    congruity : dict of str to ndarray, shape (sets, 5, 2)
        For each dimension, the pairs tested for the congruity effect. The set with the highest
        magnitudes comes first, as does the greater animal in each pair.

    Examples
    --------
    >>> import cogfit
    >>> cogfit.datasets.load("chen2014").leuven.ratings.shape  # doctest: +SKIP
    (44, 4)
    """

    ratings: pd.DataFrame
    features: pd.DataFrame
    examples: dict[str, pd.Series]
    congruity: dict[str, np.ndarray]

    def items(self, seed: int = 0) -> list[pd.DataFrame]:
        """Build the `items` argument of `cogfit.read`.

        Parameters
        ----------
        seed : int, default 0
            The seed for sampling the training pairs.

        Returns
        -------
        list of DataFrame
            The animals, with features, magnitudes and example labels, and the ordered pairs.

        Examples
        --------
        >>> import cogfit
        >>> animals, pairs = cogfit.datasets.load("chen2014").leuven.items()  # doctest: +SKIP
        >>> list(pairs.columns)  # doctest: +SKIP
        ['greater', 'lesser', 'dimension']
        """
        table = self.features.add_prefix("feature_").join(self.ratings.add_prefix("magnitude_"))
        for dimension, examples in self.examples.items():
            is_positive = examples[~examples.index.duplicated()]
            table[f"example_{dimension}"] = is_positive.map({True: "positive", False: "negative"})
        rng = np.random.default_rng(seed)
        pairs = [
            sample_training_pairs(self.ratings[dimension], rng).assign(dimension=dimension)
            for dimension in DIMENSIONS
        ]
        return [table.reset_index(names="item"), pd.concat(pairs, ignore_index=True)]


@dataclass(frozen=True, eq=False, repr=False)
class Animals:
    """The model inputs of Chen, Lu & Holyoak (2014), as attributes or by name.

    Attributes
    ----------
    leuven : AnimalInputs
        50 features from the norms of De Deyne et al. (2008), for 44 rated animals.
    topics : AnimalInputs
        52 features from a topic model, for 77 rated animals.

    Examples
    --------
    >>> import cogfit
    >>> animals = cogfit.datasets.load("chen2014")  # doctest: +SKIP
    >>> animals["topics"] is animals.topics  # doctest: +SKIP
    True
    """

    leuven: AnimalInputs
    topics: AnimalInputs

    def __getitem__(self, name: str) -> AnimalInputs:
        require_known("input of chen2014", [name], FEATURE_FILES)
        return getattr(self, name)

    def __repr__(self) -> str:
        return f"chen2014: {SOURCE.description}. See its .leuven and .topics."


def sample_training_pairs(ratings: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Pair the top and bottom three with all others, add 100 pairs, and drop ties (section 3.1)."""
    ranked = ratings.sort_values(ascending=False, kind="stable")
    pairs = np.array(list(combinations(range(len(ranked)), 2)))
    is_selected = (pairs[:, 0] < LANDMARK_COUNT) | (pairs[:, 1] >= len(ranked) - LANDMARK_COUNT)
    is_selected[rng.permutation(np.flatnonzero(~is_selected))[:RANDOM_PAIR_COUNT]] = True
    pairs = pairs[is_selected & (ranked.to_numpy()[pairs] @ [1, -1] > 0)]
    return pd.DataFrame(ranked.index.to_numpy()[pairs], columns=["greater", "lesser"])


def load_chen2014() -> Animals:
    ratings = _get_vectors(_read_mat_file("animals_hm_ratings"), "all").set_axis(DIMENSIONS, axis=1)
    return Animals(leuven=_load_inputs("leuven", ratings), topics=_load_inputs("topics", ratings))


def _read_mat_file(name: str) -> dict[str, np.ndarray]:
    # Imported here, since it is slow to import and only this data set needs it.
    from scipy.io import loadmat

    return loadmat(SOURCE.fetch(f"data_{name}.mat"), simplify_cells=True)


def _get_vectors(variables: dict[str, np.ndarray], group: str) -> pd.DataFrame:
    """Return the vectors of `group` ("all", "high" or "low"), indexed by animal."""
    return pd.DataFrame(variables[f"{group}_obj_vecs"], index=list(variables[f"{group}_obj_names"]))


def _load_inputs(name: str, ratings: pd.DataFrame) -> AnimalInputs:
    rated = _get_vectors(_read_mat_file(f"animals_hm_{FEATURE_FILES[name]}_processed"), "all")
    example_suffix = "leuven_processed" if name == "leuven" else "ratings"
    feature_frames = [rated]
    examples = {}
    congruity = {}
    for dimension in DIMENSIONS:
        variables = _read_mat_file(f"animals_{dimension}_{example_suffix}")
        high = _get_vectors(variables, "high")
        low = _get_vectors(variables, "low")
        examples[dimension] = pd.concat([pd.Series(True, high.index), pd.Series(False, low.index)])
        if name == "leuven":
            feature_frames += [high, low]
        pair_sets = _read_mat_file(f"congruity_{name}_selpairs_{dimension}")["congruity_pairnames"]
        congruity[dimension] = np.stack(list(pair_sets))
    features = pd.concat(feature_frames)
    return AnimalInputs(
        ratings=ratings.loc[rated.index],
        features=features[~features.index.duplicated()],
        examples=examples,
        congruity=congruity,
    )
