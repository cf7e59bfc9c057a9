"""Formulas, grammars and the packed evaluator."""

from dataclasses import dataclass

import numpy as np
import pytest
from oracles.concepts.brute_force import make_table, sample_sets
from oracles.concepts.interpreter import evaluate_formula

from cogfit.datasets import InputError
from cogfit.models.concepts.language import formulas
from cogfit.models.concepts.language.grammar import START
from cogfit.models.concepts.search.bit_kernel import evaluate_tokens
from cogfit.models.concepts.search.compiler import compile_grammar, evaluate_expression
from cogfit.models.concepts.search.packing import unpack_labels
from cogfit.models.concepts.stimuli import StimulusIndex
from cogfit.models.concepts.theory import (
    ExtendedLogic,
    Quantifiers,
    ResponseBiased,
    SetFunctions,
    SimpleBoolean,
)

SETS = sample_sets(30, seed=0, max_objects=5)
TABLE = make_table(SETS, "color(x) == 'blue'", label_count=3)
COUNTING = ["count", "count_equal", "count_greater", "count_at_least", "most"]


def exceeds_rest(members, item):
    """Depends on the identity of `item`, on the order of `members`, and on two features."""
    rest = [member for member in members if member is not item]
    if not rest:
        return None
    return item["size"] > rest[0]["size"] or item["color"] != rest[-1]["color"]


@dataclass(frozen=True, kw_only=True)
class LogicWithFunction(ExtendedLogic):
    primitives = (exceeds_rest,)


ALL_PRIMITIVES = LogicWithFunction(
    add=["undefined", "xor", "without", *COUNTING], bound_variables=3
)


def get_first_sequence(grammar, table=TABLE):
    return StimulusIndex(table).split_sequences(grammar.features)[0]


def sample_expressions(grammar, count, seed):
    """Sample primitives uniformly, so that rare ones and NA occur often."""
    rng = np.random.default_rng(seed)
    productions = grammar.productions
    while count:
        tokens = []
        stack = [START]
        while stack and len(tokens) < 16:
            parent = stack.pop()
            candidates = [
                token for token, production in enumerate(productions) if production.parent == parent
            ]
            weights = [4.0 if productions[token].rule.is_variable else 1.0 for token in candidates]
            tokens.append(rng.choice(candidates, p=np.divide(weights, sum(weights))))
            stack += productions[tokens[-1]].children[::-1]
        if not stack and len(tokens) > 3:
            count -= 1
            yield np.array(tokens, np.int16)


@pytest.mark.parametrize(
    ("sets", "expression_count"), [(SETS + SETS[:3], 600), (sample_sets(3, 1, max_objects=10), 100)]
)
def test_packed_evaluator_matches_interpreter(sets, expression_count):
    table = make_table(sets, "NA", label_count=3)
    grammar = ALL_PRIMITIVES.grammar(table)
    sequence = get_first_sequence(grammar, table)
    machine = compile_grammar(grammar, sequence)
    object_indices = np.arange(len(sequence.labels))
    covered_rules = set()
    covered_answers = set()
    for tokens in sample_expressions(grammar, expression_count, seed=1):
        formula = grammar.format_tokens(tokens)
        expected = evaluate_formula(formula, sets, primitives=[exceeds_rest])
        offset = evaluate_tokens(machine, tokens, len(tokens), np.zeros(64, np.int64))
        packed = machine.memory[None, offset : offset + 2 * machine.word_count]
        assert unpack_labels(packed, object_indices)[0].tolist() == expected, formula
        assert evaluate_expression(grammar.decode_tokens(tokens), sequence).tolist() == expected
        covered_rules |= set(grammar.rule_indices[tokens])
        covered_answers |= set(expected)
    assert covered_answers == {0, 1, 2}
    assert len(covered_rules) >= len(grammar.rules) - 3


def test_counting_matches_interpreter_at_every_set_size():
    objects = [members[0] for members in sample_sets(10, seed=3)]
    sets = [objects[:size] for size in range(1, 11)]
    table = make_table(sets, "NA", label_count=3)
    grammar = SimpleBoolean().grammar(table)
    sequence = get_first_sequence(grammar, table)
    undefined_for_some = "color(only(filter(lambda z: size(z) > size(y), others))) == 'red'"
    cases = [f"count(others) {operator} {k}" for operator in ("==", ">=") for k in range(1, 11)]
    cases += [
        "count(S) > count(others) and count(others) >= count(matching(S, color))",
        "count(others) == count(matching(S, color))",
        "most(lambda y: color(y) == color(x), others)",
        f"most(lambda y: size(y) >= 2 or {undefined_for_some}, S)",
        f"most(lambda y: shape(y) == shape(x) and {undefined_for_some}, S)",
    ]
    for formula in cases:
        actual = evaluate_expression(grammar.parse(formula), sequence)
        assert actual.tolist() == evaluate_formula(formula, sets), formula
    assert {answer for case in cases[-2:] for answer in evaluate_formula(case, sets)} == {0, 1, 2}


def test_features_and_definitions_keep_the_names_of_counting_primitives():
    sets = sample_sets(6, seed=3, features={"count": (1, 2, 3)})
    table = make_table(sets, "True")
    theory = SimpleBoolean(define="most(a: object) = count(a) == 3", add=["count_", "most_"])
    grammar = theory.grammar(table)
    assert {"count(·) == 2", "count_(·) == 2", "most(·)", "most_(·, ·)"} <= set(grammar.labels)
    actual = evaluate_expression(grammar.parse("most(x)"), get_first_sequence(grammar, table))
    assert actual.tolist() == evaluate_formula("count(x) == 3", sets)


def get_size(members, item):
    return item["size"]


def has_size_of_first(members, item):
    return item["size"] == members[0]["size"]


def only(members, item):
    return True


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ((get_size,), r"get_size\(\(\), \{.*must return True, False or None, got \d"),
        ((has_size_of_first,), "raised IndexError.*the empty one too"),
        ((only,), "'only' is already defined"),
        ((lambda members, item: True,), "must be a named function"),
        ((len,), "of a set and an object"),
        (get_size, "must be a tuple"),
    ],
)
def test_invalid_python_primitive_raises_input_error(functions, message):
    class InvalidLanguage(SimpleBoolean):
        primitives = functions

    with pytest.raises(InputError, match=message):
        InvalidLanguage(max_size=1).learner(TABLE)


def test_format_and_parse_round_trip():
    grammar = ALL_PRIMITIVES.grammar(TABLE)
    for tokens in sample_expressions(grammar, 200, seed=2):
        assert grammar.parse(grammar.format_tokens(tokens)) == grammar.decode_tokens(tokens)


def test_parse_canonicalizes_comparisons_and_variable_names():
    grammar = Quantifiers().grammar(TABLE)
    expression = grammar.parse(
        "exists(lambda other: size(other) < size(x) and color(x) != 'red', S)"
    )
    expected = "exists(lambda y: size(x) > size(y) and (not color(x) == 'red'), S)"
    assert formulas.format_expression(expression) == expected


def test_languages_have_published_primitives():
    def get_primitives(theory):
        return {rule.primitive for rule in theory.grammar(TABLE).rules if not rule.is_variable}

    boolean = {"and", "or", "not", "shape", "size", "color", "equal"}
    sets = {"contains", "filter", "only", "same_object"}
    sets |= {"unique_largest", "unique_smallest", "set_of_largest", "set_of_smallest"}
    assert get_primitives(ResponseBiased()) == {"true", "false", "undefined"}
    assert get_primitives(SimpleBoolean()) == boolean
    assert get_primitives(SetFunctions()) == boolean | sets
    assert get_primitives(Quantifiers()) == boolean | sets | {"exists", "forall"}
    modified = SimpleBoolean(add="iff", remove=["or", "size"])
    assert get_primitives(modified) == {"and", "not", "iff", "shape", "color", "equal"}


def test_probabilities_sum_to_one_at_any_weights():
    grammar = ALL_PRIMITIVES.grammar(TABLE)
    weights = np.random.default_rng(0).lognormal(size=len(grammar.rules))
    np.testing.assert_allclose(
        np.bincount(grammar.parent_indices, grammar.normalize_weights(weights)), 1
    )


@pytest.mark.parametrize(
    ("definition", "formula", "expansion"),
    [
        (
            "nor(a: bool, b: bool) = not (a or b)",
            "nor(size(x) == 1, color(only(S)) == 'red')",
            "not (size(x) == 1 or color(only(S)) == 'red')",
        ),
        (
            "beats(a: object, s: set) = forall(lambda y: size(a) >= size(y), s)",
            "exists(lambda y: beats(y, matching(S, color)) and shape(y) == 'star', others)",
            "exists(lambda y: forall(lambda z: size(y) >= size(z), matching(S, color))"
            " and shape(y) == 'star', others)",
        ),
    ],
)
def test_defined_primitive_evaluates_as_its_body(definition, formula, expansion):
    grammar = Quantifiers(define=definition).grammar(TABLE)
    assert definition.partition("(")[0] in {rule.primitive for rule in grammar.rules}
    actual = evaluate_expression(grammar.parse(formula), get_first_sequence(grammar))
    assert actual.tolist() == evaluate_formula(expansion, SETS)


def test_ordered_text_values_and_non_identifier_feature_names_parse():
    features = {
        "set size": ("tall", "short", "medium"),
        "filter": ("it's", "a\\b"),
        "2d": (-1.5, 2),
    }
    table = make_table(sample_sets(12, 3, features=features), "True")
    theory = ExtendedLogic(features={"set size": ["short", "medium", "tall"]})
    grammar = theory.grammar(table)
    actual = evaluate_expression(
        grammar.parse("set_size(x) >= 'medium'"), get_first_sequence(grammar, table)
    )
    set_sizes = table.rows["feature_set size"].iloc[StimulusIndex(table).first_row]
    assert (actual == 0).tolist() == (set_sizes != "short").tolist()
    for tokens in sample_expressions(grammar, 60, seed=4):
        assert grammar.parse(grammar.format_tokens(tokens)) == grammar.decode_tokens(tokens)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"add": ["exits"]}, "Did you mean 'exists'"),
        ({"define": ["f(a: number) = a"]}, "Write it like"),
        ({"define": ["f(a: bool) = __import__('os')"]}, "No rule of the language matches"),
        ({"define": ["f(a: set) = not a"]}, "of type set, not bool"),
        ({"define": ["only(a: bool) = a"]}, "is already defined"),
        ({"remove": ["features", "equal"]}, "no atomic formula"),
        ({"weights": {"and": 0}}, "must be positive"),
        ({"ordered": ["color"]}, "Give the order of color"),
        ({"features": {"colour": ["red"]}}, "Did you mean 'color'"),
        ({"max_size": 99}, "from 1 to 30"),
    ],
)
def test_invalid_language_options_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        SimpleBoolean(**options).grammar(TABLE)
