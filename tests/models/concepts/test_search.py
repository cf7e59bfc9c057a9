"""Enumeration and MCMC against exact posteriors, and the absence of look-ahead."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from oracles.concepts import brute_force
from oracles.concepts.brute_force import make_count_frame, make_table, sample_sets
from oracles.concepts.interpreter import evaluate_formula

import cogfit
from cogfit.analyses.concepts.beliefs import build_search_listing
from cogfit.datasets.catalog.piantadosi2016 import CONCEPTS_OF_2010
from cogfit.datasets.table import find_distinct_rows
from cogfit.models.concepts.search.compiler import compile_grammar
from cogfit.models.concepts.search.driver import Search
from cogfit.models.concepts.search.mcmc_kernel import run_chain, tabulate_grammar
from cogfit.models.concepts.search.packing import make_na_as_no_mask, pack_labels
from cogfit.models.concepts.search.simplification import Simplifier
from cogfit.models.concepts.stimuli import StimulusIndex
from cogfit.models.concepts.theory import Quantifiers, SimpleBoolean

SETS = sample_sets(8, seed=5)
EXACT_SEARCH = Search(hypotheses=5000, derivations=1000, doublings=0)
SHORT_SEARCH = Search(combinations=20_000, steps=300, persistence=5)
REMOVED_PRIMITIVES = ("size", "filter", "only", "contains", "same_object")
COUNTING = ("count", "count_equal", "count_greater", "most")
TARGET = "color(x) == color(unique_largest(S, size))"


@pytest.mark.parametrize(
    ("theory", "label_count"),
    [
        (SimpleBoolean(max_size=4, remove="size", search=EXACT_SEARCH, weights={"and": 3}), 2),
        (Quantifiers(max_size=3, remove="shape", search=EXACT_SEARCH), 3),
        (Quantifiers(max_size=3, remove="shape", search=EXACT_SEARCH), 2),
        (SimpleBoolean(max_size=2, add=[*COUNTING, "matching", "others"], search=EXACT_SEARCH), 2),
    ],
    ids=["boolean", "quantifiers-NA", "quantifiers", "counting"],
)
def test_predictions_match_brute_force(theory, label_count):
    table = make_table(SETS, TARGET, label_count)
    grammar = theory.grammar(table)
    expressions = brute_force.list_expressions(grammar)
    answers = brute_force.evaluate_expressions(grammar, expressions, SETS, label_count)
    learner = theory.learner(table, reliability=0.8, memory_decay=0.6)
    for log_factors in (0.0, np.random.default_rng(0).normal(size=len(grammar.rules))):
        expected, _ = brute_force.compute_predictions(
            prior=brute_force.compute_priors(grammar, expressions, log_factors),
            answers=answers,
            sets=SETS,
            labels=evaluate_formula(TARGET, SETS, label_count),
            label_count=label_count,
            reliability=0.8,
            decay=0.6,
        )
        actual = replace(learner, rule_weight=log_factors).compute_shares()
        np.testing.assert_allclose(actual, expected, atol=2e-6)


@pytest.mark.parametrize(
    "theory",
    [
        SimpleBoolean(max_size=4, remove=["size", "shape", "equal"]),
        Quantifiers(max_size=4, remove=[*REMOVED_PRIMITIVES, "shape", "or", "forall"]),
    ],
    ids=["boolean", "bound-variables"],
)
def test_mcmc_frequencies_match_exact_posterior(theory):
    formula = "exists(lambda y: color(y) == 'blue', S)"
    table = make_table(SETS, formula)
    grammar = theory.grammar(table)
    sequence = StimulusIndex(table).split_sequences(grammar.features)[0]
    expressions = brute_force.list_expressions(grammar)
    costs = np.linspace(0.05, 0.4, len(sequence.labels))
    is_error = brute_force.evaluate_expressions(grammar, expressions, SETS, 2) != sequence.labels
    posterior = brute_force.compute_priors(grammar, expressions) * np.exp(-(is_error @ costs))
    posterior /= posterior.sum()

    initial_tokens = np.full(grammar.max_tokens, -1, np.int16)
    initial_tokens[: len(expressions[0])] = expressions[0]
    records, _, trace = run_chain(
        tabulate_grammar(grammar),
        compile_grammar(grammar, sequence),
        initial_tokens=initial_tokens,
        labels=pack_labels(sequence.labels),
        na_as_no_mask=make_na_as_no_mask(sequence),
        costs=costs,
        steps=1_500_000,
        rng=np.random.default_rng(0),
        min_size=0,
        min_score=-np.inf,
    )
    first_records, groups = find_distinct_rows(records)
    counts = np.bincount(groups[trace], minlength=len(first_records))
    visits = Counter()
    for tokens, count in zip(records[first_records], counts, strict=True):
        visits[tuple(tokens[tokens >= 0])] = count
    assert set(visits) <= set(expressions)
    frequencies = np.array([visits[tokens] for tokens in expressions]) / len(trace)
    assert np.abs(frequencies - posterior).sum() / 2 < 0.02
    # Long expressions are rare, so an error in the Hastings ratio is detectable only in aggregate.
    for groups in (
        [len(tokens) for tokens in expressions],
        ["lambda z" in grammar.format_tokens(tokens) for tokens in expressions],
    ):
        expected = np.bincount(groups, posterior)
        np.testing.assert_allclose(np.bincount(groups, frequencies), expected, rtol=0.1, atol=1e-4)


def test_mcmc_finds_formula_beyond_enumerated_size():
    formula = "shape(x) == shape(unique_largest(filter(lambda y: color(y) == 'blue', S), size))"
    table = make_table(sample_sets(25, seed=6), formula, label_count=3)
    reports = [
        Quantifiers(search=Search(combinations=2000, steps=steps)).learner(table).search_report()
        for steps in (0, 2000)
    ]
    assert reports[0]["fewest_errors"].item() > 0
    assert reports[1]["fewest_errors"].item() == 0


def test_predictions_ignore_current_and_later_labels():
    frame = make_count_frame(sample_sets(12, seed=7), TARGET)
    flipped = frame["label"].where(frame["set"] < 7, frame["label"].map({"yes": "no", "no": "yes"}))
    theory = Quantifiers(search=SHORT_SEARCH)
    original = theory.learner(frame).predictions()
    modified = theory.learner(frame.assign(label=flipped, concept="another", yes=9)).predictions()
    is_early = original["set"] <= 7
    np.testing.assert_array_equal(original["yes"][is_early], modified["yes"][is_early])
    assert (original["yes"] - modified["yes"])[~is_early].abs().max() > 0.3


def test_sets_without_feedback_leave_predictions_unchanged():
    frame = make_count_frame([*SETS, *[SETS[0]] * 6], TARGET)
    frame.loc[frame["set"] > len(SETS), "label"] = None
    predictions = Quantifiers(search=SHORT_SEARCH).learner(frame).predictions()
    repeats = predictions[predictions["set"] > len(SETS)]
    assert repeats["set"].nunique() == 6
    assert (repeats.groupby("object")["yes"].nunique() == 1).all()


def test_subset_without_yes_labels_preserves_label_codes():
    frame = pd.concat(
        [make_count_frame(SETS, formula, concept=formula) for formula in ("True", "False")]
    )
    table = cogfit.read(frame)
    learner = SimpleBoolean(search=SHORT_SEARCH).learner(
        table.subset(table.rows["concept"] == "False")
    )
    assert learner.predictions()["no"].iloc[-1] > 0.7


def test_search_doubles_until_shift_is_within_tolerance():
    table = make_table(sample_sets(12, seed=7), TARGET)

    def get_report(tolerance):
        search = Search(combinations=20_000, hypotheses=4, doublings=6, tolerance=tolerance)
        return Quantifiers(search=search).learner(table).search_report().iloc[0]

    loose = get_report(tolerance=1.0)
    tight = get_report(tolerance=0.01)
    assert loose["most_kept"] == 8 < tight["most_kept"]
    assert tight["largest_shift"] <= 0.01 < loose["largest_shift"]


def test_top_hypothesis_converges_to_target_concept():
    table = make_table(sample_sets(20, seed=8), "shape(x) == 'star' and color(x) == 'red'")
    posterior = (
        SimpleBoolean(search=SHORT_SEARCH).learner(table, reliability=0.99).posterior("c", None)
    )
    np.testing.assert_allclose(posterior.groupby("set")["probability"].sum(), 1, atol=1e-5)
    top_hypothesis = posterior[posterior["set"] == 20].iloc[0]
    assert set(top_hypothesis["formula"].split(" and ")) == {
        "shape(x) == 'star'",
        "color(x) == 'red'",
    }


def make_binary_feature_frame(formula):
    sets = [[dict(zip("fgh", values, strict=True))] for values in product("ab", repeat=3)]
    return make_count_frame(sets * 4, formula)


def count_primitives(expression):
    return (not expression.rule.is_variable) + sum(map(count_primitives, expression.children))


def test_each_class_is_printed_as_a_shortest_formula():
    theory = SimpleBoolean(max_size=4, remove=["size", "equal"], search=EXACT_SEARCH)
    learner = theory.learner(make_table(SETS, TARGET))
    grammar = learner.grammar
    min_sizes = {}
    for tokens in brute_force.list_expressions(grammar):
        answers = tuple(evaluate_formula(grammar.format_tokens(tokens), SETS))
        min_sizes.setdefault(answers, count_primitives(grammar.decode_tokens(tokens)))
    sizes = {
        tuple(evaluate_formula(formula, SETS)): count_primitives(grammar.parse(formula))
        for formula in learner.posterior("c", None)["formula"].unique()
    }
    assert sizes == min_sizes


def test_majority_of_three_is_printed_with_nine_primitives():
    frame = make_binary_feature_frame(
        "f(x) == 'a' and g(x) == 'a' or h(x) == 'a' and (f(x) == 'a' or g(x) == 'a')"
    )
    learner = SimpleBoolean().learner(frame, reliability=0.999, memory_decay=0)
    formula = learner.posterior("c", top=1)["formula"].iloc[-1]
    assert count_primitives(learner.grammar.parse(formula)) == 9


def test_simplifier_removes_redundant_subtrees_from_sampled_formulas():
    formula = "shape(x) == shape(unique_largest(filter(lambda y: color(y) == 'blue', S), size))"
    sets = sample_sets(15, seed=6)
    table = make_table(sets, formula, label_count=3)
    learner = Quantifiers(search=Search(combinations=200, steps=300, persistence=5)).learner(table)
    grammar = learner.grammar
    simplifier = Simplifier(grammar, learner.stimuli.split_sequences(grammar.features)[0])
    examples = learner.space["example"]
    examples = examples[np.argsort((examples >= 0).sum(axis=1))[-40:]]
    originals = list(map(grammar.format_tokens, examples))
    simplified = [grammar.format_tokens(simplifier.simplify_tokens(row)) for row in examples]
    assert simplified != originals
    for original, shorter in zip(originals, simplified, strict=True):
        assert "not not" not in shorter
        assert evaluate_formula(shorter, sets) == evaluate_formula(original, sets)


def test_search_listing_names_max_size_only_if_it_excludes_the_concept():
    def get_caption(theory, frame):
        return build_search_listing({"theory": theory.learner(frame)}).caption

    parity = make_binary_feature_frame("xor(xor(f(x) == 'a', g(x) == 'a'), h(x) == 'a')")
    caption = get_caption(SimpleBoolean(max_size=6), parity)
    assert "max_size=6" in caption
    assert "add=['iff']" in caption
    assert "max_size" not in get_caption(SimpleBoolean(max_size=6, add="iff"), parity)
    noisy = make_binary_feature_frame("f(x) == 'a'")
    noisy.loc[0, "label"] = "no"
    assert "max_size" not in get_caption(SimpleBoolean(max_size=6), noisy)


def test_changed_python_primitive_is_searched_again():
    limits = {"size": 1}

    def is_large(members, item):
        return item["size"] > limits["size"]

    def is_small(members, item):
        return item["size"] <= limits["size"]

    class SizeLanguage(SimpleBoolean):
        primitives = (is_large,)

    def count_errors():
        theory = SizeLanguage(max_size=1, remove="features")
        return theory.learner(table).search_report()["fewest_errors"].item()

    table = make_table(SETS, "size(x) == 3")
    assert count_errors() > 0
    limits["size"] = 2
    assert count_errors() == 0
    is_large.__code__ = is_small.__code__
    assert count_errors() > 0


def test_hypotheses_are_cached_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("COGFIT_CACHE", str(tmp_path))
    frame = make_count_frame(SETS, TARGET)
    theory = SimpleBoolean(search=SHORT_SEARCH)
    for variant in (frame, frame.assign(concept="renamed", yes=7)[::-1]):
        theory.learner(variant)
    assert len(list(tmp_path.rglob("*.npz"))) == 1
    theory.learner(frame.assign(label="yes"))
    assert len(list(tmp_path.rglob("*.npz"))) == 2


def test_learner_handles_maximum_set_size_and_sequence_length():
    sets = sample_sets(500, seed=9, max_objects=10)
    theory = SimpleBoolean(search=Search(combinations=500, steps=0, hypotheses=8, doublings=1))
    predictions = theory.learner(make_table(sets, "size(x) == 2")).predictions()
    last_sets = predictions[predictions["set"] > 490]
    np.testing.assert_allclose(last_sets["yes"], last_sets["feature_size"] == 2, atol=1e-3)


@pytest.mark.real_data("piantadosi2016")
def test_quantifiers_express_twelve_concepts_on_both_lists():
    data = cogfit.datasets.load("piantadosi2016")
    data = data.subset(data.rows["concept"].isin(CONCEPTS_OF_2010))
    report = Quantifiers().learner(data).search_report()
    assert report["fewest_errors"].tolist() == [0] * 24
