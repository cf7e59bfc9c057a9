import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module
from threading import Lock

import loky
import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import cogfit
from cogfit.inference.jobs import run_jobs
from cogfit.models import Parameter, Theory
from cogfit.models.likelihood.cells import Likelihood

TRIALS = pd.DataFrame(
    {
        "subject": np.repeat(["s1", "s2"], 40),
        "trial": np.tile(np.arange(40), 2),
        "response": np.tile(np.repeat(["A", "B"], [10, 30]), 2),
    }
)
# A lambda is pickled by value: a worker process cannot import this module.
COUNT_CELLS = lambda likelihood: {"count": np.array(len(likelihood.trial_counts))}  # noqa: E731
SETTINGS = {"noise": 1.0}


@dataclass(frozen=True, kw_only=True)
class Switching(Theory):
    switch: int = 10
    start_count: int = 0
    shift: float = 0.0

    @property
    def starts(self):
        return self.start_count

    @property
    def safe_start(self):
        return {"strength": self.shift} if self.shift else {}

    def parameters(self, data):
        return [Parameter("strength", "Normal(0, 1)", by=())]

    def inputs(self, data, prepared):
        return {"late": data.rows["trial"].astype(int).to_numpy() >= self.switch}

    def log_probability(self, p, x):
        logit = pt.switch(x.late, p.strength, -p.strength)
        return -pt.softplus(pt.switch(x.response, -logit, logit))

    def generator(self, p, x):
        return (lambda rng, mean: rng.normal(mean, SETTINGS["noise"])), [p.strength]


class CountingExecutor(ThreadPoolExecutor):
    job_count = 0

    def submit(self, *job):
        self.job_count += 1
        return super().submit(*job)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COGFIT_CACHE", str(tmp_path / "cache"))


def read_trials():
    return cogfit.read(TRIALS, keep=["trial"])


def is_computed(argument):
    """Whether a job with this argument runs, and is not answered from the cache."""
    with CountingExecutor(1) as executor:
        run_jobs(COUNT_CELLS, [(argument,)], 1, executor, None)
        return executor.job_count == 1


def test_cross_validation_is_equal_with_cold_and_warm_cache():
    theories = [Switching(switch=10), Switching(switch=30)]
    with CountingExecutor(1) as executor:
        options = {"draws": 100, "seed": 1, "progress": False, "executor": executor}
        cold = cogfit.cross_validate(theories, read_trials(), **options)
        job_count = executor.job_count
        warm = cogfit.cross_validate(theories, read_trials(), **options)
    assert executor.job_count == job_count
    assert cold["elpd_cv"].nunique() == 2
    pd.testing.assert_frame_equal(cold, warm)


@pytest.mark.parametrize("change", [{"switch": 30}, {"start_count": 4}, {"shift": 1.0}], ids=str)
def test_job_key_covers_theory_settings(change):
    table = read_trials()
    assert is_computed(Likelihood(Switching(), table))
    assert not is_computed(Likelihood(Switching(), read_trials()))
    assert is_computed(Likelihood(Switching(**change), table))


def test_job_key_covers_globals_of_generator(monkeypatch):
    likelihood = Likelihood(Switching(), read_trials())
    assert is_computed(likelihood)
    monkeypatch.setitem(SETTINGS, "noise", 2.0)
    assert is_computed(likelihood)


def test_job_key_covers_order_of_levels():
    table = read_trials()
    subjects = table.rows["subject"].cat.reorder_categories(["s2", "s1"])
    assert is_computed(Likelihood(Switching(), table))
    reordered = replace(table, rows=table.rows.assign(subject=subjects))
    assert is_computed(Likelihood(Switching(), reordered))


def test_job_with_unhashable_content_is_not_cached(monkeypatch):
    monkeypatch.setitem(SETTINGS, "lock", Lock())
    likelihood = Likelihood(Switching(), read_trials())
    assert is_computed(likelihood)
    assert is_computed(likelihood)


def test_result_of_worker_is_cached_only_if_its_code_matches(tmp_path, monkeypatch):
    source = "import numpy as np\ndef get_value(): return dict(x=np.array({}))"
    (tmp_path / "edited_job.py").write_text(source.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    job = import_module("edited_job").get_value
    monkeypatch.setitem(sys.modules, "edited_job", sys.modules.pop("edited_job"))
    (tmp_path / "edited_job.py").write_text(source.format(222))
    likelihood = Likelihood(cogfit.models.Luce(), cogfit.datasets.load("example"))
    with loky.ProcessPoolExecutor(1) as processes:
        assert run_jobs(job, [()], 1, processes, None)[0]["x"] == 222
        run_jobs(COUNT_CELLS, [(likelihood,)], 1, processes, None)
    assert run_jobs(job, [()], 1, None, None)[0]["x"] == 1
    assert not is_computed(likelihood)
