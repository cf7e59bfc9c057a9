"""Convert between expressions and formulas in Python's syntax. No formula is executed."""

import ast
from collections.abc import Iterable, Sequence
from functools import cache, reduce

from cogfit.models.concepts.language.primitives import (
    BOOL,
    OBJECT,
    PREDICATE,
    SET,
    VARIABLE_RULES,
    VARIABLES,
    Expression,
    Rule,
    make_parameter_rule,
)
from cogfit.utils.errors import InputError
from cogfit.utils.syntax import parse_expression, parse_source

MAX_ARGUMENTS = 3
MAX_CHARACTERS = 2000
_PLACEHOLDERS = tuple(f"_{index}" for index in range(MAX_ARGUMENTS))

type _Scope = dict[str, Rule]
type _Bindings = dict[str, ast.expr]


def format_expression(expression: Expression) -> str:
    """Format an expression as a formula, such as `exists(lambda y: size(x) > size(y), S)`."""
    return ast.unparse(_build_syntax_tree(expression, depth=0))


def format_rule(rule: Rule) -> str:
    """Format a rule's name for tables and plots: its formula, with a dot for each argument."""
    return ast.unparse(_fill_template(rule.template, [ast.Name("·")] * MAX_ARGUMENTS))


def parse_formula(formula: str, rules: Iterable[Rule]) -> Expression:
    """Parse a formula about the object `x` and its set `S`."""
    scope = {"x": VARIABLE_RULES[0]}
    return _Parser(rules).parse_node(_parse_syntax(formula), BOOL, scope, depth=0)


def parse_definition(definition: str, rules: Iterable[Rule]) -> Rule:
    """Parse text such as `nor(a: bool, b: bool) = not (a or b)` into a rule."""
    signature, _, formula = (part.strip() for part in definition.partition("="))
    name, parameter_kinds = _parse_signature(signature, definition)
    scope = {"x": VARIABLE_RULES[0]}
    for index, (parameter, kind) in enumerate(parameter_kinds.items()):
        scope[parameter] = make_parameter_rule(index, kind)
    body = _Parser(rules).parse_node(_parse_syntax(formula), None, scope, depth=0)
    placeholders = ", ".join(_PLACEHOLDERS[: len(parameter_kinds)])
    template = f"{name}({placeholders})" if placeholders else name
    return Rule(name, template, body.rule.result, tuple(parameter_kinds.values()), body=body)


def parse_definition_name(definition: str) -> str:
    """Return the name of the primitive that `definition` defines."""
    return _parse_signature(definition.partition("=")[0].strip(), definition)[0]


def _parse_signature(signature: str, definition: str) -> tuple[str, dict[str, str]]:
    """Return the name of the primitive, and the type of each parameter."""
    message = (
        f"Cannot parse the definition {definition!r}. Write it like "
        f"'nor(a: bool, b: bool) = not (a or b)', with at most {MAX_ARGUMENTS} arguments, "
        "each a bool, an object or a set."
    )
    if "(" not in signature:
        signature += "()"
    try:
        function = parse_source(f"def {signature}: pass", "exec").body[0]
    except SyntaxError:
        raise InputError(message) from None
    if not isinstance(function, ast.FunctionDef):
        raise InputError(message)
    kinds = {
        argument.arg: getattr(argument.annotation, "id", "") for argument in function.args.args
    }
    if len(kinds) > MAX_ARGUMENTS or not set(kinds.values()) <= {BOOL, OBJECT, SET}:
        raise InputError(message)
    return function.name, kinds


def _parse_syntax(formula: str) -> ast.expr:
    if len(formula) > MAX_CHARACTERS:
        raise InputError(
            f"A formula may have at most {MAX_CHARACTERS} characters, got {len(formula)}."
        )
    try:
        return parse_expression(formula)
    except SyntaxError as error:
        raise InputError(f"Cannot parse the formula {formula!r}: {error.msg}.") from None


# For matching only: `_fill_template` mutates its tree, so it must not get a cached one.
_parse_pattern = cache(_parse_syntax)


class _PlaceholderSubstituter(ast.NodeTransformer):
    def __init__(self, arguments: Sequence[ast.expr]) -> None:
        self.bindings = dict(zip(_PLACEHOLDERS, arguments, strict=False))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self.bindings.get(node.id, node)


def _fill_template(template: str, arguments: Sequence[ast.expr]) -> ast.expr:
    return _PlaceholderSubstituter(arguments).visit(_parse_syntax(template))


def _build_syntax_tree(expression: Expression, depth: int) -> ast.expr:
    arguments = []
    for child, kind in zip(expression.children, expression.rule.arguments, strict=True):
        if kind == PREDICATE:
            body = _build_syntax_tree(child, depth + 1)
            arguments.append(_fill_template(f"lambda {VARIABLES[depth + 1]}: _0", [body]))
        else:
            arguments.append(_build_syntax_tree(child, depth))
    return _fill_template(expression.rule.template, arguments)


def _match_pattern(pattern: object, node: object, bindings: _Bindings) -> bool:
    """Test whether `node` matches `pattern`, and add each placeholder's subtree to `bindings`."""
    if isinstance(pattern, ast.Name) and pattern.id in _PLACEHOLDERS and isinstance(node, ast.expr):
        bindings[pattern.id] = node
        return True
    if isinstance(pattern, ast.AST):
        return type(pattern) is type(node) and all(
            _match_pattern(subpattern, getattr(node, field), bindings)
            for field, subpattern in ast.iter_fields(pattern)
        )
    if isinstance(pattern, list) and isinstance(node, list):
        return len(pattern) == len(node) and all(
            _match_pattern(subpattern, child, bindings)
            for subpattern, child in zip(pattern, node, strict=True)
        )
    return pattern == node


def _canonicalize_node(node: ast.expr) -> ast.expr:
    """Rewrite `a and b and c`, `a != b` and `size(a) < size(b)` in the form of the templates."""
    match node:
        case ast.BoolOp(operator, values):
            return reduce(lambda left, right: ast.BoolOp(operator, [left, right]), values)
        case ast.Compare(left, [ast.NotEq()], right):
            return ast.UnaryOp(ast.Not(), ast.Compare(left, [ast.Eq()], right))
        case ast.Compare(left, [ast.Lt() | ast.LtE() as comparison], [ast.Call() as right]):
            reflected = ast.Gt() if isinstance(comparison, ast.Lt) else ast.GtE()
            return ast.Compare(right, [reflected], [left])
    return node


class _Parser:
    """Converts Python syntax trees to type-checked expressions."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = [rule for rule in rules if rule not in VARIABLE_RULES]

    def parse_node(
        self, node: ast.expr, expected_kind: str | None, scope: _Scope, depth: int
    ) -> Expression:
        if expected_kind == PREDICATE:
            return self._parse_predicate(node, scope, depth + 1)
        rule, bindings = self._find_rule(_canonicalize_node(node), scope)
        if expected_kind not in (None, rule.result):
            raise InputError(
                f"{ast.unparse(node)!r} is of type {rule.result}, not {expected_kind}."
            )
        children = tuple(
            self.parse_node(bindings[placeholder], kind, scope, depth)
            for placeholder, kind in zip(_PLACEHOLDERS, rule.arguments, strict=False)
        )
        return Expression(rule, children)

    def _parse_predicate(self, node: ast.expr, scope: _Scope, depth: int) -> Expression:
        if not isinstance(node, ast.Lambda) or len(node.args.args) != 1:
            raise InputError(f"Expected a predicate, 'lambda y: ...', not {ast.unparse(node)!r}.")
        if depth >= len(VARIABLES):
            raise InputError(f"At most {len(VARIABLES) - 1} bound variables can be nested.")
        inner_scope = scope | {node.args.args[0].arg: VARIABLE_RULES[depth]}
        return self.parse_node(node.body, BOOL, inner_scope, depth)

    def _find_rule(self, node: ast.expr, scope: _Scope) -> tuple[Rule, _Bindings]:
        if isinstance(node, ast.Name) and node.id in scope:
            return scope[node.id], {}
        for rule in self.rules:
            bindings: _Bindings = {}
            if _match_pattern(_parse_pattern(rule.template), node, bindings):
                return rule, bindings
        available = "; ".join([*scope, *map(format_rule, self.rules)])
        raise InputError(
            f"No rule of the language matches {ast.unparse(node)!r}. Available rules: {available}."
        )
