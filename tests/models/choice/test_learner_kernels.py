"""Each learner against a plain implementation, with other parameter values on every trial."""

import numpy as np
import pytensor
import pytest
from learner_helpers import LearnerGraph, make_learning_frame, make_learning_table, run_oracle
from oracles.choice import learners as oracles

import cogfit
from cogfit.models import Alcove, DeltaRule, Exemplar, Prototype

ALCOVE_RANGES = {"specificity": (1, 6), "learning_rate": (0.02, 0.09), "attention_rate": (0, 0.3)}
SIMILARITY_RANGES = {"specificity": (0.5, 3), "forgetting": (0, 0.5), "background": (0.05, 1)}
SHAPES = [
    {"metric": metric, "similarity": similarity}
    for metric in ("city-block", "euclidean")
    for similarity in ("exponential", "gaussian")
]
CASES = [
    (DeltaRule(), {"learning_rate": (0, 0.25)}),
    (Alcove(), ALCOVE_RANGES),
    (Alcove(nodes="preset"), ALCOVE_RANGES | {"learning_rate": (0.1, 1)}),
    *(
        (account(attention=True, **shape), SIMILARITY_RANGES)
        for account in (Exemplar, Prototype)
        for shape in SHAPES
    ),
]


def format_case(value):
    return value.format_text() if hasattr(value, "format_text") else ""


def draw_values(account, ranges, row_count):
    rng = np.random.default_rng(1)
    values = {name: rng.uniform(*span, row_count) for name, span in ranges.items()}
    if getattr(account, "attention", False):
        values["attention"] = rng.dirichlet([2, 2, 2], row_count)
    return values


@pytest.fixture(scope="module", params=[(2, True), (3, False)], ids=["binary", "continuous"])
def data(request):
    return make_learning_table(0, *request.param)


@pytest.mark.parametrize("coding", ["raw", "centered"])
def test_delta_rule_matches_oracle(data, coding):
    values = draw_values(DeltaRule(), {"learning_rate": (0, 0.25)}, len(data))
    features = data.rows[data.list_columns("feature")].to_numpy(float)
    if coding == "centered":
        scaled = (features - features.min(axis=0)) / np.ptp(features, axis=0)
        features = np.column_stack([2 * scaled - 1, np.ones(len(data))])
    expected = run_oracle(oracles.run_delta_rule, data, *values.values(), features=features)
    actual = LearnerGraph(DeltaRule(coding=coding), data, values).compute_trial_values()
    np.testing.assert_allclose(actual["magnitude"], expected, atol=1e-12)
    labels = data.codes("label")
    errors = np.where(labels >= 0, 1 - expected[np.arange(len(data)), labels], 0)
    np.testing.assert_allclose(actual["prediction_error"], errors, atol=1e-12)


def run_alcove_oracle(data, values, **options):
    """Rows × (labels + features): the outputs, and then the attention."""
    specificity, learning_rate, attention_rate = values.values()
    arguments = (specificity, learning_rate, attention_rate / (specificity**2 * learning_rate))
    return run_oracle(
        lambda *args: np.hstack(oracles.run_alcove(*args, **options)), data, *arguments
    )


@pytest.mark.parametrize("nodes", ["preset", "recruited"])
def test_alcove_matches_equations_of_paper(data, nodes):
    values = draw_values(Alcove(), ALCOVE_RANGES, len(data))
    expected = run_alcove_oracle(data, values, preset=nodes == "preset")
    actual = LearnerGraph(Alcove(nodes=nodes), data, values).compute_trial_values()
    np.testing.assert_allclose(
        np.hstack([actual["magnitude"], actual["attention"]]), expected, atol=1e-10
    )


def test_alcove_limits_updates_that_would_diverge(data):
    ranges = ALCOVE_RANGES | {"learning_rate": (0.5, 1), "attention_rate": (0, 2)}
    values = draw_values(Alcove(), ranges, len(data))
    expected = run_alcove_oracle(data, values, max_gain=2)
    assert not np.allclose(expected, run_alcove_oracle(data, values))
    actual = LearnerGraph(Alcove(nodes="preset"), data, values).compute_trial_values()
    np.testing.assert_allclose(
        np.hstack([actual["magnitude"], actual["attention"]]), expected, atol=1e-7
    )
    assert (actual["attention"] == 0).any()
    outputs = expected[np.arange(len(data)), data.codes("label")][data.codes("label") >= 0]
    assert (outputs > 1).any()
    errors = actual["prediction_error"][data.codes("label") >= 0]
    np.testing.assert_allclose(errors, np.maximum(1, outputs) - outputs, atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: " ".join(shape.values()))
@pytest.mark.parametrize(
    ("account", "oracle"), [(Exemplar, oracles.run_exemplars), (Prototype, oracles.run_prototypes)]
)
def test_similarity_matches_oracle(data, account, oracle, shape):
    values = draw_values(account(attention=True), SIMILARITY_RANGES, len(data))
    r = 2 if shape["metric"] == "euclidean" else 1
    q = 2 if shape["similarity"] == "gaussian" else 1
    expected = run_oracle(oracle, data, *values.values(), r=r, q=q)
    graph = LearnerGraph(account(**shape), data, values)
    actual = graph.evaluate_rows(graph.account.log_strength(graph.p, graph.x))
    np.testing.assert_allclose(actual, np.log(expected), atol=1e-12)


@pytest.mark.parametrize(("account", "ranges"), CASES, ids=format_case)
def test_gradient_matches_finite_differences(data, account, ranges):
    values = draw_values(account, ranges, len(data))
    graph = LearnerGraph(account, data, values)
    rng = np.random.default_rng(2)
    weights = rng.normal(size=data.offered.shape)
    total = (weights * graph.account.value(graph.p, graph.x)).sum()
    evaluate = graph.compile_graph([total, *pytensor.grad(total, graph.tables)])
    for name, gradient in zip(values, evaluate(**values)[1:], strict=True):
        for step in 1e-7 * rng.normal(size=(3, *gradient.shape)):
            upper, lower = (evaluate(**values | {name: values[name] + h})[0] for h in (step, -step))
            assert (gradient * step).sum() == pytest.approx((upper - lower) / 2, 1e-4, 1e-12)


@pytest.mark.parametrize(("account", "ranges"), [*CASES[:2], CASES[3], CASES[-1]], ids=format_case)
def test_later_trials_move_no_earlier_magnitude(account, ranges):
    """From the ninth trial on, labels and responses change. So do stimuli, after the ninth."""
    frame = make_learning_frame(3)
    position = frame.groupby("subject").cumcount()
    shuffled = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    changed = frame.copy()
    changed.loc[position >= 8, ["label", "response"]] = shuffled
    changed.loc[position > 8, ["feature_a", "feature_b", "feature_c"]] = shuffled
    values = draw_values(account, ranges, len(frame))
    before, after = (
        LearnerGraph(account, cogfit.read(rows), values).compute_trial_values()["magnitude"]
        for rows in (frame, changed)
    )
    np.testing.assert_array_equal(before[position <= 8], after[position <= 8])
    assert not np.allclose(before[position == 9], after[position == 9])
