"""The hypothesis sampler, against sums over all paths of rules."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from oracles.concepts.rule_paths import Row, list_rules, run_forward_algorithm, sum_over_paths
from pytensor.compile.mode import Mode
from scipy.stats import chisquare

import cogfit
from cogfit.models import Search
from cogfit.models.concepts.sampler.likelihood_kernel import make_log_probability_op
from cogfit.models.concepts.sampler.theory import HypothesisSampler
from cogfit.models.kernel import Kernel
from cogfit.models.kernel.compilation import INTERPRETED_MODE
from cogfit.models.likelihood.cells import Likelihood, get_group_column
from cogfit.models.tensors import IndexedValues, ParameterValues, TrialInputs
from cogfit.utils.errors import InputError

FEATURES = {"color": (0, 1), "size": (1, 2, 3)}
SMALL_LANGUAGE = {"features": {"size": FEATURES["size"]}, "ordered": ["size"], "bound_variables": 1}
VALUES = {
    "reliability": 0.6,
    "forgetting": 0.2,
    "adherence": 0.7,
    "error_switch": 0.6,
    "spontaneous_switch": 0.15,
    "abandonment": 0.25,
    "resumption": 0.3,
    "exemplar_weight": 1.2,
    "specificity": 1.1,
    "exemplar_forgetting": 0.4,
    "habit_weight": 0.8,
    "habit_specificity": 0.7,
    "habit_forgetting": 0.2,
    "label_recency": -0.5,
    "response_recency": 0.4,
}


@dataclass(frozen=True)
class Design:
    """The sizes of the sets of each sequence. A learning table has the labels A and B."""

    set_sizes: tuple
    labels: tuple
    theory: HypothesisSampler


TRIALS = Design(
    ((1,) * 3, (1,), (1,) * 3), ("A", "B"), HypothesisSampler(max_size=3, **SMALL_LANGUAGE)
)
SETS = Design(((2, 1, 3), (3, 2)), ("yes", "no"), HypothesisSampler(max_size=2, **SMALL_LANGUAGE))
SETS_WITH_NA = Design(
    ((1, 3, 2), (2, 1)),
    ("yes", "no", "NA"),
    HypothesisSampler(language="set-functions", max_size=2, **SMALL_LANGUAGE),
)
DESIGNS = pytest.mark.parametrize(
    "design", [TRIALS, SETS, SETS_WITH_NA], ids=["trials", "sets", "na"]
)


def sample_frame(design, seed, missing_share=0.2):
    """Rows in the order shown. Both colors occur, and some labels and responses are absent."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"subject": subject, "concept": f"c{subject}", "set": set_index, "object": position}
        for subject, sizes in enumerate(design.set_sizes)
        for set_index, size in enumerate(sizes)
        for position in range(size)
    )
    for name, values in FEATURES.items():
        frame[f"feature_{name}"] = rng.permutation(np.resize(values, len(frame)))
    for name in ("label", "response"):
        codes = rng.choice(design.labels, len(frame))
        frame[name] = np.where(rng.random(len(frame)) < missing_share, "", codes)
    return frame


def read_frame(frame, design):
    if design.labels == TRIALS.labels:
        frame = frame.drop(columns=["concept", "object"]).rename(columns={"set": "trial"})
    return cogfit.read(frame, labels=design.labels)


def sample_values(row_count, label_count, seed=None):
    """Parameters for each row, which differ between rows if there is a `seed`."""
    rng = np.random.default_rng(seed)
    spread = 0 if seed is None else 0.3
    values = VALUES | {"bias": np.linspace(-0.3, 0.3, label_count)}
    return {
        name: value * rng.uniform(1 - spread, 1 + spread, (row_count, *np.shape(value)))
        for name, value in values.items()
    }


class Graphs:
    """The theory's graphs for a frame, with each row as its own group of every parameter."""

    def __init__(self, frame, design):
        self.likelihood = Likelihood(design.theory, read_frame(frame, design))
        self.theory = self.likelihood.theory
        rows = np.arange(len(frame))
        assert (self.likelihood.cell_of_row == rows).all()
        self.tables = {name: pt.vector(name) for name in VALUES} | {"bias": pt.matrix("bias")}
        parameters = {
            name: IndexedValues(table, pt.as_tensor(rows)) for name, table in self.tables.items()
        }
        groups = {get_group_column(name): rows for name in self.tables}
        if self.theory.fit_grammar:
            self.tables["rule_weight"] = pt.matrix("rule_weight")
            parameters["rule_weight"] = IndexedValues(self.tables["rule_weight"])
        self.response = pt.lvector("response")
        columns = convert_to_tensors(self.likelihood.cells | groups) | {"response": self.response}
        constants = convert_to_tensors(self.likelihood.prepared)
        constants["label_count"] = len(design.labels)
        self.arguments = (ParameterValues(parameters), TrialInputs(columns, constants))
        self.log_probability = self.theory.log_probability(*self.arguments)
        self.observed = self.likelihood.cells["observed"]

    def compile_outputs(self, outputs, mode=INTERPRETED_MODE):
        inputs = [*self.tables.values(), self.response]
        return pytensor.function(inputs, outputs, mode, on_unused_input="ignore")

    def predict_labels(self, values):
        function = self.compile_outputs(self.log_probability)
        labels = range(len(self.likelihood.data.labels))
        return np.exp([function(**values, response=0 * self.observed + k) for k in labels]).T


def convert_to_tensors(arrays):
    return {name: pt.as_tensor(array) for name, array in arrays.items()}


def apply_oracle(oracle, frame, design, values):
    """Return the oracle's result for each sequence, and the rules' answers on all rows."""
    grammar = design.theory.settle_on_table(read_frame(frame, design)).grammar()
    items = frame.filter(like="feature_").rename(columns=lambda name: name[8:]).to_dict("records")
    set_rows = frame.groupby(["subject", "set"]).indices.values()
    sets = [[items[row] for row in rows] for rows in set_rows]
    label_count = len(design.labels)
    answers, prior = list_rules(grammar, sets, label_count, design.labels == TRIALS.labels)
    codes = pd.Index(design.labels).get_indexer
    rows = [
        Row(*fields, {name: table[index] for name, table in values.items()})
        for index, fields in enumerate(
            zip(frame["set"], items, codes(frame["label"]), codes(frame["response"]), strict=True)
        )
    ]
    results = [
        oracle([rows[index] for index in indices], answers[:, indices], prior, label_count)
        for indices in frame.groupby("subject").indices.values()
    ]
    return results, answers


@DESIGNS
@pytest.mark.parametrize("seed", range(3))
def test_filter_equals_sum_over_paths(design, seed):
    frame = sample_frame(design, seed)
    values = sample_values(len(frame), len(design.labels), seed)
    results, answers = apply_oracle(sum_over_paths, frame, design, values)
    expected_predictions, expected_held = map(np.vstack, zip(*results, strict=True))
    graphs = Graphs(frame, design)
    np.testing.assert_allclose(graphs.predict_labels(values), expected_predictions, rtol=1e-5)

    held_rules = graphs.theory.trial_values(*graphs.arguments)["held_rule"]
    held = graphs.compile_outputs(held_rules)(**values, response=graphs.observed)
    matches = graphs.likelihood.prepared["matches"][graphs.likelihood.cells["stimulus_index"]]
    order = np.unique(matches.argmax(axis=1).T[: len(answers)], axis=0, return_index=True)[1]
    np.testing.assert_allclose(held[:, [*order, -1]], expected_held, rtol=1e-5)


def test_long_sequence_equals_dense_forward_algorithm():
    design = replace(TRIALS, set_sizes=((1,) * 90,))
    frame = sample_frame(design, 0)
    values = sample_values(len(frame), 2)
    (expected,), answers = apply_oracle(run_forward_algorithm, frame, design, values)
    assert len(answers) > 16, "The rules must fill more than one SIMD vector."
    np.testing.assert_allclose(Graphs(frame, design).predict_labels(values), expected, rtol=1e-5)


@DESIGNS
def test_gradient_equals_central_differences(design):
    design = replace(design, set_sizes=[sizes * 3 for sizes in design.set_sizes])
    design = replace(design, theory=replace(design.theory, fit_grammar=True))
    frame = sample_frame(design, 0)
    graphs = Graphs(frame, design)
    rng = np.random.default_rng(0)
    values = sample_values(len(frame), len(design.labels), seed=0)
    values["rule_weight"] = rng.normal(size=(1, len(graphs.theory.grammar().rules)))
    total = graphs.log_probability @ rng.normal(size=len(frame))
    compute_total = graphs.compile_outputs(total)
    # These differ from the observed responses, which the filter conditions on.
    response = rng.integers(len(design.labels), size=len(frame))
    compute_gradients = graphs.compile_outputs(pt.grad(total, list(graphs.tables.values())))
    gradients = compute_gradients(**values, response=response)
    for name, gradient in zip(graphs.tables, gradients, strict=True):
        step = 2e-3 * rng.uniform(0.5, 1, gradient.shape) * np.where(gradient < 0, -1, 1)
        upper, lower = (
            compute_total(**values | {name: values[name] + shift}, response=response)
            for shift in (step, -step)
        )
        assert (gradient * step).sum() == pytest.approx((upper - lower) / 2, rel=0.01), name


@pytest.mark.parametrize("probability", [0.0, 1.0])
def test_gradient_is_finite_at_bounds_on_long_sequence(probability):
    design = replace(TRIALS, set_sizes=((1,) * 1500,))
    frame = sample_frame(design, 0)
    # The subject reverses their rule halfway, and gets no more feedback.
    is_late = frame["set"] >= 750
    frame["response"] = np.where((frame["feature_color"] == 1) ^ is_late, "A", "B")
    frame["label"] = frame["response"].mask(is_late, "")
    graphs = Graphs(frame, design)
    values = sample_values(len(frame), 2)
    for name in ("forgetting", "spontaneous_switch", "abandonment", "resumption"):
        values[name][:] = probability
    values["adherence"][:] = 1
    total = graphs.log_probability.sum()
    function = graphs.compile_outputs([total, *pt.grad(total, list(graphs.tables.values()))])
    assert all(np.isfinite(array).all() for array in function(**values, response=graphs.observed))


def test_gradient_graph_runs_forward_pass_once():
    table = pt.matrix("table")
    op = make_log_probability_op(2)
    values = op(table, pt.vector(), pt.ftensor3(), pt.matrix(), pt.imatrix())

    def list_kernels(total):
        outputs = [total, pt.grad(total, table)]
        inputs = list(pytensor.graph.traversal.explicit_graph_inputs(outputs))
        function = pytensor.function(inputs, outputs, Mode("py", "fast_run"))
        return [node.op for node in function.maker.fgraph.toposort() if isinstance(node.op, Kernel)]

    assert list_kernels((values * pt.vector()).sum()) == [op.reverse]
    assert list_kernels((values**2).sum()) == [op, op.reverse]


@DESIGNS
@pytest.mark.parametrize("column", ["label", "response"])
def test_later_rows_do_not_change_predictions(design, column):
    design = replace(design, set_sizes=(design.set_sizes[0] * 3,))
    frame = sample_frame(design, 0, missing_share=0)
    values = sample_values(len(frame), len(design.labels))
    before = Graphs(frame, design).predict_labels(values)
    first_changed = frame["set"].searchsorted(4)
    frame.loc[first_changed:, column] = sample_frame(design, 1)[column]
    after = Graphs(frame, design).predict_labels(values)
    # A label follows all responses to its set.
    unchanged_count = frame["set"].searchsorted(5) if column == "label" else first_changed + 1
    np.testing.assert_array_equal(after[:unchanged_count], before[:unchanged_count])
    assert np.abs(after - before).max() > 0.01


@pytest.mark.parametrize(
    "design",
    [replace(TRIALS, set_sizes=((1,) * 5,)), replace(SETS_WITH_NA, set_sizes=((2, 1, 1),))],
    ids=["trials", "na"],
)
def test_simulated_sequences_have_their_likelihood(design):
    frame = sample_frame(design, 3)
    label_count = len(design.labels)
    values = sample_values(len(frame), label_count, seed=0)
    graphs = Graphs(frame, design)
    draw, tensors = graphs.theory.generator(*graphs.arguments)
    *arrays, fields = graphs.compile_outputs(tensors)(**values, response=graphs.observed)
    repeat_count = 100_000
    responses = draw(np.random.default_rng(0), *arrays, np.tile(fields, repeat_count))
    shape = (label_count,) * len(frame)
    patterns = np.ravel_multi_index(responses.reshape(repeat_count, -1).T, shape)

    possible = np.array(list(product(range(label_count), repeat=len(frame))))
    fields = np.tile(fields, len(possible))
    fields[-2:] = possible.ravel()
    op = make_log_probability_op(label_count)
    log_probability = op.function(*arrays, fields, *op.constants)
    expected = np.exp(log_probability.reshape(possible.shape).sum(axis=1))
    assert expected.sum() == pytest.approx(1, abs=1e-5)
    counts = np.bincount(patterns, minlength=len(possible))
    assert chisquare(counts, repeat_count * expected / expected.sum()).pvalue > 0.001


def test_order_of_rows_and_labels_does_not_matter():
    design = replace(TRIALS, set_sizes=((1,) * 12, (1,) * 8))
    frame = sample_frame(design, 0)
    data = read_frame(frame, design)
    shuffled = read_frame(frame.sort_values("set", ascending=False), design)
    cells, shuffled_cells = (Likelihood(design.theory, table).cells for table in (data, shuffled))
    order = np.argsort(shuffled_cells["reliability.group"], kind="stable")
    for name in ("is_set_start", "stimulus_index", "exemplar_index", "label", "observed"):
        np.testing.assert_array_equal(shuffled_cells[name][order], cells[name])

    values = sample_values(len(frame), 2) | {"bias": np.zeros((len(frame), 2))}
    exchanged = Graphs(frame.replace({"A": "B", "B": "A"}), design).predict_labels(values)
    expected = Graphs(frame, design).predict_labels(values)[:, ::-1]
    np.testing.assert_allclose(exchanged, expected, rtol=1e-5)


def test_learning_table_removes_primitives_about_sets():
    design = cogfit.design("shepard", subjects=1, types=[1], blocks=1)
    settled = HypothesisSampler().settle_on_table(design)
    assert settled.remove == ("contains", "single", "some")
    assert settled.settle_on_table(design) == settled
    assert "some(·)" in HypothesisSampler(add=["some"]).grammar(design).labels
    assert len(settled.prepare(design)["log_prior"]) == 256


def test_max_rules_keeps_or_drops_tied_rules_together():
    design = cogfit.design("shepard", subjects=1, types=[1], blocks=1)
    theory = HypothesisSampler(max_size=3, max_rules=7).settle_on_table(design)
    names = theory.trial_value_labels(design, theory.prepare(design))["held_rule"]
    assert len(names) == 7
    assert {name[0] for name in names[:-1]} == {"A", "B"}
    assert names[-1] == "no rule"
    with pytest.raises(InputError, match="`max_rules` must be at least 6"):
        replace(theory, max_rules=5).prepare(design)


@pytest.mark.parametrize("counts", [{"yes": 3, "no": 0}, {"yes": 1, "no": 1}])
def test_pooled_responses_are_an_error(counts):
    frame = sample_frame(SETS, 0).drop(columns=["subject", "response"]).assign(**counts)
    with pytest.raises(InputError, match="pools several responses"):
        SETS.theory.build(cogfit.read(frame))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": Search(steps=5)}, "takes only `combinations`"),
        ({"max_rules": 0}, "at least 1"),
        ({"language": "english"}, "language"),
    ],
)
def test_invalid_option_is_an_error(options, message):
    with pytest.raises(InputError, match=message):
        HypothesisSampler(**options)
