"""A small simulated experiment, to try cogfit without a download."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cogfit.datasets.catalog.downloads import DatasetSource
from cogfit.datasets.io.reading import read
from cogfit.datasets.table import Table

SOURCE = DatasetSource(
    name="example",
    description="Simulated: 12 Thurstonian choosers pick among four options or two, 3,840 trials",
    citation="Simulated by cogfit; no people took part.",
    terms="MIT, like cogfit.",
    url="",
    files={},
)


def load_example() -> Table:
    """Simulate subjects who choose the offered option with the largest noisy evidence."""
    rng = np.random.default_rng(2000)
    labels = np.array(list("ABCD"))
    subject, is_full_menu, advantage, _ = np.indices((12, 2, 5, 32)).reshape(4, -1)
    evidence = np.zeros((len(subject), 4))
    evidence[:, 0] = advantage
    sensitivity = rng.lognormal(np.log(0.6), 0.3, 12)[subject]
    noisy_evidence = sensitivity[:, None] * evidence + rng.normal(size=evidence.shape)
    noisy_evidence[is_full_menu == 0, 2:] = -np.inf
    frame = pd.DataFrame(
        {
            "subject": subject + 1,
            "condition": np.where(is_full_menu, "four options", "two options"),
            "stimulus": [f"A leads by {size}" for size in advantage],
            "options": np.where(is_full_menu, "A|B|C|D", "A|B"),
            **{f"evidence_{label}": evidence[:, i] for i, label in enumerate(labels)},
            "response": labels[noisy_evidence.argmax(axis=1)],
        }
    )
    return replace(read(frame), simulated=True)
