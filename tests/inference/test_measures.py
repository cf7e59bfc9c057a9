"""Tables of any measure by any column, against pandas and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from timed_choices import LOG_TIME_SD, LUCE, make_chooser, predict_trials, simulate_trials

import cogfit
from cogfit.inference.prediction.predictive_check import run_predictive_check
from cogfit.models.summaries.columns import gather_columns, group_by_column

ACCURACY = special.softmax([0, 1, 3])[2]
DEADLINE = 1.2


def test_accuracy_by_binned_spare_column():
    frame, _ = simulate_trials()
    table = predict_trials(LUCE).table("trial", "accuracy")
    is_correct = frame["response"] == frame["best"]
    assert table["trial"].tolist() == [f"{low} to {low + 24}" for low in range(1, 200, 25)]
    np.testing.assert_allclose(table["trial_mean"], np.arange(13, 200, 25))
    np.testing.assert_allclose(
        table["observed"], is_correct.groupby((frame.trial - 1) // 25).mean()
    )
    np.testing.assert_allclose(table["predicted"], ACCURACY)


def test_bins_argument_sets_the_number_of_bins():
    predictive = predict_trials(LUCE, draws=2)
    assert predictive.table("trial", "accuracy", bins=2)["trials"].tolist() == [300, 300]
    assert predictive.table("trial", "accuracy", bins=200)["trial"].tolist() == [*range(1, 201)]


def test_bins_never_split_ties_and_are_named_by_their_range():
    rng = np.random.default_rng(1)
    _, data = simulate_trials()
    for _ in range(20):
        values = rng.geometric(0.05, len(data)) * (rng.random(len(data)) > rng.random() / 2)
        counts = rng.integers(1, 4, len(data))
        factor = group_by_column(data.assign(x=values, count=counts), "x").factor
        ranges = pd.Series(values).groupby(factor.codes[:, 0]).agg(["min", "max"]).to_numpy()
        assert (ranges[1:, 0] > ranges[:-1, 1]).all()
        assert factor.names == [f"{a} to {b}" if a < b else str(a) for a, b in ranges]
        max_tie = np.bincount(values, counts).max()
        assert np.bincount(factor.codes[:, 0], counts).max() <= counts.sum() / 8 + max_tie


@pytest.mark.parametrize(("column", "bins"), [("dose", None), ("cue", None), ("sparse", 3)])
def test_missing_values_form_the_last_group(column, bins):
    frame, data = simulate_trials()
    sparse = frame["trial"].where(frame["trial"] > 20)
    predictive = cogfit.prior_predictive(LUCE, data.assign(sparse=sparse), draws=2)
    table = predictive.table(column, "accuracy", bins=bins)
    assert table["trials"].sum() == len(frame)
    assert table[column].isna().tolist() == [False] * (len(table) - 1) + [True]
    assert table["trials"].iloc[-1] == frame.assign(sparse=sparse)[column].isna().sum()


def test_time_quantiles_by_correctness():
    frame, _ = simulate_trials()
    table = predict_trials().table(["subject", "is_correct"], "rt_quantiles")
    groups = frame.groupby(["subject", frame["response"] == frame["best"]])["rt"]
    expected = groups.quantile([0.1, 0.3, 0.5, 0.7, 0.9])
    keys = table[["subject", "is_correct", "quantile"]].itertuples(index=False, name=None)
    assert list(keys) == list(expected.index)
    np.testing.assert_allclose(table["observed"], expected)
    true_quantiles = stats.lognorm(LOG_TIME_SD).ppf(table["quantile"])
    np.testing.assert_allclose(table["predicted"], true_quantiles, rtol=0.08)


def test_missed_trials_have_their_own_share_and_no_time():
    frame, _ = simulate_trials(DEADLINE)
    answered = frame.dropna(subset="response")
    predictive = predict_trials(deadline=DEADLINE, draws=50)
    shares = predictive.table([]).set_index("response")
    times = stats.lognorm(LOG_TIME_SD)
    expected = [*answered["response"].value_counts(normalize=True).sort_index()]
    assert shares["observed"].tolist() == pytest.approx([*expected, 1 - len(answered) / len(frame)])
    assert shares["predicted"].iloc[:3].sum() == pytest.approx(1)
    assert shares.loc["(missed)", "predicted"] == pytest.approx(times.sf(DEADLINE), abs=0.01)
    (median,) = predictive.table([], "rt").itertuples()
    assert (median.trials, median.observed) == (len(answered), answered["rt"].median())
    assert median.predicted == pytest.approx(times.ppf(times.cdf(DEADLINE) / 2), abs=0.01)
    assert predictive.table([], "accuracy")["predicted"].item() == pytest.approx(ACCURACY, abs=0.01)


@pytest.mark.parametrize("measure", ["accuracy", lambda trials: trials["is_correct"].mean()])
def test_observed_values_are_the_same_with_and_without_times(measure):
    timed, untimed = (
        predict_trials(theory, DEADLINE, draws=2).table("trial", measure)
        for theory in (make_chooser(), LUCE)
    )
    columns = ["trial", "trials", "observed"]
    pd.testing.assert_frame_equal(timed[columns], untimed[columns])


def test_function_gets_each_experiment_in_order():
    def compute_repeat_time(trials):
        return trials["rt"][trials["response"] == trials["response"].shift()].mean()

    predictive = predict_trials(draws=5)
    table = predictive.table("subject", compute_repeat_time)
    observed, *simulated = (
        data.rows.groupby("subject").apply(compute_repeat_time)
        for data in (predictive.data, *predictive.iterate_experiments())
    )
    np.testing.assert_allclose(table["observed"], observed)
    np.testing.assert_allclose(table["predicted"], np.mean(simulated, axis=0))


def test_function_gets_one_row_per_counted_trial():
    frame = pd.DataFrame({"response": ["A", "B", "B"], "count": [900, 100, 0]})
    data = cogfit.read(frame.assign(evidence_A=1, evidence_B=0))
    predictive = cogfit.prior_predictive(LUCE, data, draws=30)
    (row,) = predictive.table([], lambda table: (table["response"] == "A").mean()).itertuples()
    assert (row.trials, row.observed) == (1000, 0.9)
    assert row.predicted == pytest.approx(special.expit(1), abs=0.01)


def test_design_has_predictions_and_no_observed_values():
    design = simulate_trials()[1].design()
    predictive = cogfit.prior_predictive(make_chooser(), design, draws=3)
    for measure in ("accuracy", "rt", lambda trials: trials["rt"].max()):
        table = predictive.table("subject", measure)
        assert table["trials"].tolist() == [200] * 3
        assert table["observed"].isna().all()
        assert table["predicted"].notna().all()


def test_default_groups_ignore_times_and_misses():
    table = predict_trials(deadline=DEADLINE, draws=2).table()
    assert list(table)[:4] == ["evidence_A", "evidence_B", "evidence_C", "response"]
    assert len(table) == 6 * 4


def test_column_comes_from_whichever_table_has_it():
    frame, data = simulate_trials()
    without_source = cogfit.datasets.Table(data.kind, data.rows)
    for other in (data, without_source.assign(trial=frame["trial"])):
        gathered = gather_columns([without_source, other], ["trial"])
        np.testing.assert_array_equal(gathered.rows["trial"], frame["trial"])
    with pytest.raises(cogfit.InputError, match="--keep trial"):
        gather_columns([without_source], ["trial"])


@pytest.mark.parametrize(
    ("is_timed", "arguments", "message"),
    [
        (False, {"measure": "rt"}, "predicts choices alone"),
        (False, {"measure": lambda trials: trials["rt"].mean()}, "`rt` only for a theory"),
        (False, {"measure": lambda trials: trials["response"]}, "one number, got Series"),
        (False, {"measure": "acuracy"}, "Did you mean 'accuracy'"),
        (False, {"by": "trail"}, "Did you mean 'trial'"),
        (False, {"by": ["cue", "cue"]}, "distinct columns"),
        (False, {"by": "cue", "bins": 3}, "needs a numeric column"),
        (False, {"by": "trial", "bins": 1}, "at least 2"),
        (False, {"by": "response", "measure": "accuracy"}, "Only times"),
        (False, {"by": ["trial", "subject"], "bins": 200, "measure": len}, "at most 500 groups"),
        (True, {"by": "rt"}, "cannot be grouped by the observed"),
    ],
)
def test_invalid_request_is_refused(is_timed, arguments, message):
    with pytest.raises(cogfit.InputError, match=message):
        predict_trials(make_chooser() if is_timed else LUCE, draws=2).table(**arguments)


def test_accuracy_needs_a_correct_response():
    data = cogfit.read(pd.DataFrame({"evidence_A": 1, "evidence_B": 1, "response": ["A", "B"]}))
    with pytest.raises(cogfit.InputError, match="accuracy is not defined"):
        cogfit.prior_predictive(LUCE, data, draws=2).table([], "accuracy")


@pytest.mark.parametrize("deadline", [None, DEADLINE])
def test_omnibus_check_covers_times_of_choices(deadline):
    right, wrong = (
        run_predictive_check(predict_trials(make_chooser(median_time), deadline, draws=60))
        for median_time in (1.0, 0.85)
    )
    assert wrong.p < 0.05 < right.p
    p_values = wrong.table.set_index("summary")["p"]
    assert p_values["median time of correct responses"] < 0.05
    assert ("share of missed trials" in p_values) == (deadline is not None)
    assert p_values.get("share of missed trials", 0) < 0.05
