"""The primitives that count the members of sets."""

from collections.abc import Iterator

from cogfit.datasets.schemas.concept import MAX_OBJECTS
from cogfit.models.concepts.language import opcodes
from cogfit.models.concepts.language.primitives import (
    BOOL,
    PREDICATE,
    SET,
    Rule,
    make_unique_identifier,
)

# Larger constants belong to a primitive of their own, so that they do not dilute the small ones.
MAX_SMALL_COUNT = 3
_COMPARISONS = {"count_equal": "==", "count_greater": ">", "count_at_least": ">="}


def generate_counting_rules(used_names: set[str]) -> Iterator[Rule]:
    """Yield the counting rules. A name in `used_names` gets a trailing underscore.

    So a feature or a definition named `count` or `most` keeps its name.
    """
    count = make_unique_identifier("count", used_names)
    large_count = make_unique_identifier("large_count", used_names)
    for constant in range(1, MAX_OBJECTS + 1):
        primitive = count if constant <= MAX_SMALL_COUNT else large_count
        for operator in "==", ">=":
            template = f"{count}(_0) {operator} {constant}"
            table_key = ("count", operator, constant)
            yield Rule(primitive, template, BOOL, (SET,), opcodes.TEST_COUNT, table_key)
    for name, operator in _COMPARISONS.items():
        yield Rule(
            make_unique_identifier(name, used_names),
            f"{count}(_0) {operator} {count}(_1)",
            BOOL,
            (SET, SET),
            opcodes.RELATE_COUNTS,
            ("count", operator, 0),
            symmetric=operator == "==",
        )
    most = make_unique_identifier("most", used_names)
    yield Rule(most, f"{most}(_0, _1)", BOOL, (PREDICATE, SET), opcodes.MOST)
