"""Mistakes in a user's theory that would otherwise give wrong results without an error."""

import subprocess
import sys
from dataclasses import dataclass

import pytest

import cogfit
from cogfit.models import Luce
from cogfit.models.likelihood.cells import Likelihood

DATA = cogfit.datasets.load("example")


@dataclass(frozen=True, kw_only=True)
class ExtraInput(Luce):
    input_name: str = "trial_count"

    def inputs(self, data, prepared):
        return super().inputs(data, prepared) | {self.input_name: data.counts}


@dataclass(frozen=True, kw_only=True)
class Unnormalized(Luce):
    def log_probability(self, p, x):
        return super().log_probability(p, x) + 0.1


def test_reserved_input_name_is_rejected():
    with pytest.raises(cogfit.InputError, match="another name for its input weight"):
        ExtraInput(input_name="weight").build(DATA)


def test_counts_do_not_leak_responses():
    likelihood = Likelihood(ExtraInput(), DATA.assign(count=DATA.codes("response")))
    assert set(likelihood.cells["trial_count"]) == {1}


def test_loo_rejects_unnormalized_probabilities():
    fit = cogfit.fit(Unnormalized(pooled=True), DATA, seed=1, progress=False)
    with pytest.raises(cogfit.InputError, match="do not sum to one"):
        fit.loo()


def test_built_in_name_is_rejected_before_its_family_is_imported():
    code = "from cogfit.models import Theory\nclass Ratio(Theory): pass"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "The name 'ratio' is taken" in process.stderr
