from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from scipy import stats
from scipy.special import expit

import cogfit
from cogfit.inference.jobs import open_cluster
from cogfit.models import Luce, Thurstone

DESIGN = cogfit.design("menus", subjects=5, stimuli=9)
SETTINGS = {"progress": False, "draws": 300}


class CountingExecutor(ThreadPoolExecutor):
    """Runs jobs in this process, and raises KeyboardInterrupt after `max_job_count` of them."""

    def __init__(self, max_job_count=1000):
        super().__init__(1)
        self.max_job_count = max_job_count
        self.job_count = 0

    def submit(self, *job):
        if self.job_count == self.max_job_count:
            raise KeyboardInterrupt
        self.job_count += 1
        (future := super().submit(*job)).result()
        return future


@pytest.fixture(autouse=True)
def use_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COGFIT_CACHE", str(tmp_path))


def test_cross_validation_by_subject_equals_quadrature():
    chose_a = np.array([30, 38, 44])
    frame = pd.DataFrame(
        {"subject": [1, 2, 3] * 2, "response": list("AAABBB"), "count": [*chose_a, *(50 - chose_a)]}
    )
    theories = [
        Luce(pooled=True, priors={"sensitivity": "LogNormal(0, 1)"}, label="luce"),
        Luce(label="other"),
    ]
    result = cogfit.cross_validate(
        theories, frame.assign(evidence_A=1, evidence_B=0), progress=False
    )
    slope = np.linspace(0.001, 6, 6000)
    exact = 0
    for held_out_count in chose_a:
        training_count = chose_a.sum() - held_out_count
        weight = stats.lognorm(1).pdf(slope) * stats.binom.pmf(training_count, 100, expit(slope))
        joint = expit(slope) ** held_out_count * expit(-slope) ** (50 - held_out_count)
        exact += np.log(np.average(joint, weights=weight))
    assert result.set_index("model")["elpd_cv"]["luce"] == pytest.approx(exact, abs=0.2)


@pytest.mark.slow
def test_dask_results_equal_single_process_results(tmp_path, monkeypatch):
    theories = [Luce(), Luce(pooled=True)]

    def run_study(executor):
        return cogfit.recover(theories, DESIGN, datasets=2, executor=executor, **SETTINGS)

    local_result = run_study(CountingExecutor())
    monkeypatch.setenv("COGFIT_CACHE", str(tmp_path / "other"))
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, open_cluster(cluster.scheduler_address) as executor:
        cluster_result = run_study(executor)
    pd.testing.assert_frame_equal(
        cluster_result.estimates, local_result.estimates, check_exact=True
    )
    pd.testing.assert_frame_equal(cluster_result.decisions, local_result.decisions)


def test_interrupted_study_resumes_and_changed_study_reruns():
    def count_submitted_jobs(executor, theory=Luce(pooled=True), design=DESIGN, **changes):  # noqa: B008
        cogfit.recover(theory, design, datasets=5, executor=executor, **SETTINGS | changes)
        return executor.job_count

    with pytest.raises(KeyboardInterrupt):
        count_submitted_jobs(CountingExecutor(max_job_count=3))
    assert count_submitted_jobs(CountingExecutor()) == 2
    assert count_submitted_jobs(CountingExecutor()) == 0
    assert count_submitted_jobs(CountingExecutor(), draws=301) == 5
    assert (
        count_submitted_jobs(
            CountingExecutor(), Luce(pooled=True, priors={"sensitivity": "LogNormal(0, 2)"})
        )
        == 5
    )
    assert (
        count_submitted_jobs(
            CountingExecutor(), design=DESIGN.assign(evidence_A=DESIGN.rows["evidence_A"] + 0.1)
        )
        == 5
    )


@pytest.mark.slow
def test_recovery_is_calibrated_and_improves_with_more_subjects():
    study = cogfit.recover(Luce(pooled=True), DESIGN, datasets=40, subjects=[2, 32], **SETTINGS)
    table = study.parameters()
    assert (table["rank_p"] > 0.001).all()
    assert (table["coverage"] > 0.82).all()
    assert table["interval_width"][1] < table["interval_width"][0] / 2


def test_model_recovery_reports_required_subject_count(tmp_path):
    design = cogfit.design("menus", subjects=1, options=6, repeats=10)
    rules = [Luce(pooled=True), Thurstone(pooled=True)]
    study = cogfit.recover(
        rules,
        design,
        datasets=2,
        subjects=[1, 300],
        values={"sensitivity": 0.8},
        executor=CountingExecutor(),
        **SETTINGS,
    )
    assert study.subjects_needed() == 300
    assert study.confusion().query("subjects == 1")["undecided"].min() > 0
    assert "With 300 subjects" in cogfit.report(study, tmp_path / "out").read_text(encoding="utf-8")


def test_model_recovery_reports_unconverged_fits():
    rules = [Luce(pooled=True), Thurstone(pooled=True)]
    study = cogfit.recover(rules, DESIGN, datasets=1, draws=25, retries=0, progress=False)
    assert (study.decisions["winner"] == "undecided").all()
    assert "In 2 of 2 data sets a fit did not converge" in study.conclusion
