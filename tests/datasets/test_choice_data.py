import numpy as np
import pytest

import cogfit
from cogfit.datasets.designs.registry import replicate_subjects
from cogfit.datasets.io.writing import write_table
from cogfit.models import Luce


def count_cells(table):
    """Count the trials by condition, stimulus, menu, evidence and roles."""
    columns = [
        "condition",
        "stimulus",
        "options",
        *table.list_columns("evidence"),
        *table.list_columns("role"),
    ]
    return table.rows[columns].astype(str).value_counts().sort_index()


@pytest.mark.real_data("wills2000")
def test_generated_experiment_2_matches_real_data():
    real = cogfit.datasets.load("wills2000")
    generated = cogfit.design("wills-experiment-2", dummies=False)
    assert (real.trials, len(real.levels("subject"))) == (3240, 36)
    assert count_cells(generated).to_dict() == count_cells(real).to_dict()
    assert len(generated.extras["training"]) == len(real.extras["training"])


def test_experiment_1_matches_published_design():
    design = cogfit.design("wills-experiment-1", seed=3)
    assert (len(design), design.levels("role_A")) == (24 * 130, ("a",))
    assert set(design.levels("options")) == {"A|B|C", "B|C"}
    assert sum(name.startswith("dummy") for name in design.levels("stimulus")) == 4
    items = (
        design.extras["training"]
        .groupby(["subject", "label"])[design.list_columns("feature")]
        .mean()
    )
    assert (items.sum(axis=1).round(9) == 12).all()
    assert np.sort(items, axis=1)[:, -12:].mean() == pytest.approx(0.9, abs=0.01)


def test_simulation_with_training_items_round_trips(tmp_path):
    table = cogfit.simulate(Luce(), cogfit.design("wills-experiment-2", subjects=3))
    restored = cogfit.read(write_table(table, tmp_path / "simulated.csv"))
    assert restored.simulated
    assert restored.compute_fingerprint() == table.compute_fingerprint()


def test_replicate_subjects_balances_conditions():
    design = replicate_subjects(cogfit.design("wills-experiment-2", subjects=4), 11)
    first_rows = design.rows.drop_duplicates("subject")
    assert len(design) == 11 * 130
    assert set(design.extras["training"]["subject"]) == set(first_rows["subject"])
    assert np.ptp(first_rows["condition"].value_counts()) <= 1
