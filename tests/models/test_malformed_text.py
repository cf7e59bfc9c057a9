"""Malformed theories and formulas raise `InputError`, and no other exception."""

import pytest

from cogfit import InputError
from cogfit.models.concepts.language import formulas, primitives
from cogfit.models.specification import parse_value
from cogfit.models.theory import parse_theory

RULES = list(primitives.generate_basic_rules(()))
HUGE_INTEGER = "0x" + "f" * 5000


def shorten_text(text):
    return ascii(text)[:30]


@pytest.mark.parametrize(
    "text",
    [
        "luce(fix=3)",
        "luce(lapse=-'a')",
        "luce(lapse=~1)",
        "luce(lapse=True, lapse=False)",
        "luce(lapse=True)(bias=True)",
        f"luce(lapse={HUGE_INTEGER})",
        f"luce(lapse={'-' * 5000}1)",
        f"luce(lapse={'1+' * 2000}1)",
        "luce(label='\udcff')",
    ],
    ids=shorten_text,
)
def test_malformed_theory_raises(text):
    with pytest.raises(InputError):
        parse_theory(text)


def test_value_with_huge_integer_stays_text():
    assert parse_value(f"set-{HUGE_INTEGER}") == f"set-{HUGE_INTEGER}"


@pytest.mark.parametrize("text", ["not " * 490 + "True", "x\0", "\udcff"], ids=shorten_text)
def test_malformed_formula_raises(text):
    with pytest.raises(InputError):
        formulas.parse_formula(text, RULES)
