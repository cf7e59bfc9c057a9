"""The built-in primitives, and the rules that they generate from the features of the stimuli."""

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from cogfit.models.concepts.language import opcodes
from cogfit.models.concepts.stimuli import Feature, Value

BOOL = "bool"
OBJECT = "object"
SET = "set"
PREDICATE = "predicate"  # a truth value with one more bound variable
VARIABLES = ("x", "y", "z", "w")


@dataclass(frozen=True)
class Rule:
    """One way to build a value. In `template`, `_0`, `_1` and `_2` are the arguments.

    A rule either expands to the expression `body`, or runs the evaluator's `opcode`. That may read
    the lookup table of the stimuli that `table_key` identifies. `result` and `arguments` are types.
    """

    primitive: str
    template: str
    result: str
    arguments: tuple[str, ...] = ()
    opcode: int = opcodes.COPY
    table_key: tuple = ()
    symmetric: bool = False
    body: Expression | None = None
    feature: str = ""

    @property
    def is_variable(self) -> bool:
        return self.primitive in (*VARIABLES, "S")

    @property
    def lambda_depth(self) -> int:
        """The number of nested variables that the rule itself binds."""
        return self.body.lambda_depth if self.body else int(PREDICATE in self.arguments)


class Expression(NamedTuple):
    """A rule applied to arguments."""

    rule: Rule
    children: tuple[Expression, ...] = ()

    @property
    def lambda_depth(self) -> int:
        """The maximum number of nested bound variables."""
        child_depths = [
            child.lambda_depth + (kind == PREDICATE)
            for child, kind in zip(self.children, self.rule.arguments, strict=True)
        ]
        return max([self.rule.lambda_depth, *child_depths])


def make_parameter_rule(index: int, kind: str) -> Rule:
    """Make the rule that refers to argument `index` within the body of a definition."""
    return Rule("parameter", f"_{index}", kind, table_key=("parameter", index))


def _make_binder_rule(name: str, result: str, opcode: int) -> Rule:
    return Rule(name, f"{name}(_0, _1)", result, (PREDICATE, SET), opcode)


_OBJECT_PAIR = (OBJECT, OBJECT)
_ONLY = Rule("only", "only(_0)", OBJECT, (SET,), opcodes.ONLY)
_FILTER = _make_binder_rule("filter", SET, opcodes.FILTER)
_SET_PARAMETER = Expression(make_parameter_rule(0, SET))
VARIABLE_RULES = tuple(
    Rule(name, name, OBJECT, table_key=("variable", level)) for level, name in enumerate(VARIABLES)
)
_FEATURE_INDEPENDENT_RULES = (
    *VARIABLE_RULES,
    Rule("S", "S", SET, table_key=("full_set",)),
    Rule("true", "True", BOOL, table_key=("truth", True)),
    Rule("false", "False", BOOL, table_key=("truth", False)),
    Rule("undefined", "NA", BOOL, table_key=("truth", None)),
    Rule("not", "not _0", BOOL, (BOOL,), opcodes.NOT),
    Rule("and", "_0 and _1", BOOL, (BOOL, BOOL), opcodes.AND, symmetric=True),
    Rule("or", "_0 or _1", BOOL, (BOOL, BOOL), opcodes.OR, symmetric=True),
    Rule("iff", "iff(_0, _1)", BOOL, (BOOL, BOOL), opcodes.IFF, symmetric=True),
    Rule(
        "same_object",
        "same_object(_0, _1)",
        BOOL,
        _OBJECT_PAIR,
        opcodes.RELATE,
        ("same",),
        symmetric=True,
    ),
    Rule("contains", "contains(_0, _1)", BOOL, (SET, OBJECT), opcodes.CONTAINS),
    Rule("without", "without(_0, _1)", SET, (SET, OBJECT), opcodes.WITHOUT),
    _ONLY,
    _FILTER,
    _make_binder_rule("exists", BOOL, opcodes.EXISTS),
    _make_binder_rule("forall", BOOL, opcodes.FORALL),
    _make_binder_rule("exactly_one", BOOL, opcodes.EXACTLY_ONE),
)

# Further built-in primitives, in the syntax of user definitions.
DERIVED_DEFINITIONS = (
    "implies(a: bool, b: bool) = not a or b",
    "xor(a: bool, b: bool) = not iff(a, b)",
    "others = without(S, x)",
    "some(s: set) = exists(lambda y: True, s)",
    "single(s: set) = exactly_one(lambda y: True, s)",
)
# A feature with one of these names gets a trailing underscore in formulas.
_RESERVED_NAMES = (
    *(rule.primitive for rule in _FEATURE_INDEPENDENT_RULES),
    *("implies", "xor", "others", "features", "equal", "matching", "greater", "at_least"),
    *("threshold", "set_of_largest", "set_of_smallest", "unique_largest", "unique_smallest"),
    *("some", "single", "NA", "_0", "_1", "_2"),
)


def generate_basic_rules(features: tuple[Feature, ...]) -> Iterator[Rule]:
    """Yield every built-in rule for `features`, except those of `DERIVED_DEFINITIONS`."""
    yield from _FEATURE_INDEPENDENT_RULES
    used_names = set(_RESERVED_NAMES)
    for index, feature in enumerate(features):
        name = make_unique_identifier(feature.name, used_names)
        used_names.add(name)
        rules = list(_generate_nominal_rules(index, name, feature.values))
        if feature.ordered:
            rules += _generate_ordinal_rules(index, name, feature.values)
        yield from (replace(rule, feature=name) for rule in rules)


def make_unique_identifier(text: str, used_names: set[str]) -> str:
    """Convert `text` to a Python identifier that is not in `used_names`."""
    name = re.sub(r"\W", "_", text)
    if not name.isidentifier():
        name = f"feature_{name}"
    while name in used_names or keyword.iskeyword(name):
        name += "_"
    return name


def _generate_nominal_rules(index: int, name: str, values: tuple[Value, ...]) -> Iterator[Rule]:
    for code, value in enumerate(values):
        template = f"{name}(_0) == {value!r}"
        yield Rule(name, template, BOOL, (OBJECT,), opcodes.TEST_FEATURE, ("==", index, code))
    template = f"{name}(_0) == {name}(_1)"
    equal = Rule(
        "equal", template, BOOL, _OBJECT_PAIR, opcodes.RELATE, ("==", index), symmetric=True
    )
    yield equal
    equals_x = Expression(equal, tuple(map(Expression, VARIABLE_RULES[:2])))
    body = Expression(_FILTER, (equals_x, _SET_PARAMETER))
    yield Rule("matching", f"matching(_0, {name})", SET, (SET,), body=body)


def _generate_ordinal_rules(index: int, name: str, values: tuple[Value, ...]) -> Iterator[Rule]:
    for primitive, operator in ("greater", ">"), ("at_least", ">="):
        template = f"{name}(_0) {operator} {name}(_1)"
        yield Rule(primitive, template, BOOL, _OBJECT_PAIR, opcodes.RELATE, (operator, index))
    for code in range(1, len(values) - 1):
        for operator in ">=", "<=":
            template = f"{name}(_0) {operator} {values[code]!r}"
            table_key = (operator, index, code)
            yield Rule("threshold", template, BOOL, (OBJECT,), opcodes.TEST_FEATURE, table_key)
    for extreme, operator in ("largest", ">"), ("smallest", "<"):
        primitive = f"set_of_{extreme}"
        template = f"{primitive}(_0, {name})"
        subset_rule = Rule(primitive, template, SET, (SET,), opcodes.EXTREMES, (operator, index))
        yield subset_rule
        primitive = f"unique_{extreme}"
        body = Expression(_ONLY, (Expression(subset_rule, (_SET_PARAMETER,)),))
        yield Rule(primitive, f"{primitive}(_0, {name})", OBJECT, (SET,), body=body)
