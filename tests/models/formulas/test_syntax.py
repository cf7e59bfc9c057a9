import random

import pytest

from cogfit import InputError
from cogfit.models.parameters.formulas.syntax import parse_formula


def format_products(products):
    return [":".join(map(str, product)) or "1" for product in products]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("1", "1"),
        ("a * b", "1, a, b, a:b"),
        ("a:b + b:a + b + a", "1, b, a, a:b"),
        ("a * b * c - a:b:c", "1, a, b, c, a:b, a:c, b:c"),
        ("(a + b):c", "1, a:c, b:c"),
        ("a * b:c", "1, a, b:c, a:b:c"),
        ("a / b / c", "1, a, a:b, a:b:c"),
        ("0 + a", "a"),
        ("a - 1", "a"),
        ("-1 + a", "a"),
        ("scale(log(dose + 1)) + C(class)", "1, scale(log(dose + 1)), C(class)"),
        ("spline(x, df=3) + spline(y, 5)", "1, spline(x, 3), spline(y, 5)"),
        ("`age in years` + key.code + größe", "1, age in years, key.code, größe"),
    ],
)
def test_terms_expand_as_in_r(terms, expected):
    products = parse_formula(f"gain ~ {terms}").products
    assert ", ".join(format_products(products)) == expected


def test_random_parts_keep_grouping_and_correlation():
    formula = parse_formula("gain ~ (x | school/subject) + (0 + x + y || item)")
    parts = [
        (format_products(part.products), part.grouping, part.is_correlated)
        for part in formula.random_parts
    ]
    assert parts == [
        (["1", "x"], ("school",), True),
        (["1", "x"], ("school", "subject"), True),
        (["x", "y"], ("item",), False),
    ]
    assert formula.columns == ("x", "y", "school", "subject", "item")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gain", "then ~"),
        ("a + b ~ x", "one parameter"),
        ("gain ~", "operators and parentheses"),
        ("gain ~ age in years", "backticks"),
        ("gain ~ x ** 2", "operators and parentheses"),
        ("gain ~ (a + b)^2", "not part of the syntax"),
        ("gain ~ 1 | subject", "parentheses around"),
        ("gain ~ (a + b) | (subject)", "parentheses around"),
        ("gain ~ x * (1 | subject)", "its own parentheses"),
        ("gain ~ (0 | subject)", "needs a term"),
        ("gain ~ (1 | log(subject))", "plain columns"),
        ("gain ~ __import__(os)", "Unknown function"),
        ("gain ~ log(x, 10)", "second argument"),
        ("gain ~ spline(x, df=1)", "from 2 to 20"),
        ("gain ~ log(C(x))", "inside another"),
        ("gain ~ 2 * x", "A term is a column"),
        ("gain ~ " + " * ".join("abcdefghijklmnopqrstuvwxyz"), "over 64 terms"),
        ("gain ~ log(x + " + "9" * 400 + ".0)", "too large"),
    ],
)
def test_invalid_formula_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text)


def test_random_text_raises_only_input_error():
    rng = random.Random(0)
    tokens = [*"()()++*:/|-,=~`.01", "||", "a", "b", "log", "spline", "C", "df", "3", "\0", "٣"]
    parsed_count = 0
    for _ in range(5000):
        try:
            parse_formula("gain ~ " + " ".join(rng.choices(tokens, k=rng.randint(1, 7))))
        except InputError:
            continue
        parsed_count += 1
    assert parsed_count > 50
