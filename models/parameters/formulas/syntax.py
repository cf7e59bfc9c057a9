"""The syntax of regression formulas, which follows lme4.

The text is translated to Python's operators and parsed by `ast`. Nothing in it is evaluated.
"""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import isfinite

from cogfit.utils.errors import InputError, require_known
from cogfit.utils.syntax import parse_expression

NUMERIC_FUNCTIONS = ("scale", "center", "log")
FUNCTIONS = (*NUMERIC_FUNCTIONS, "C", "spline")
DEFAULT_SPLINE_DF = 4
MAX_SPLINE_DF = 20
MAX_TERM_COUNT = 64
MAX_TEXT_LENGTH = 2000

_IDENTIFIER = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"\s*(?:`(?P<quoted>[^`]+)`|(?P<name>{_IDENTIFIER})"
    r"|(?P<symbol>[0-9]+\.?[0-9]*|\|\||[-+*/:|(),=])|(?P<invalid>\S))"
)
# Python's operators of the same precedence.
_PYTHON_SYMBOLS = {":": "**", "||": "^"}


@dataclass(frozen=True)
class Variable:
    """`functions`, innermost first, applied to `column` + `offset`. `df` is that of a spline."""

    column: str
    functions: tuple[str, ...] = ()
    offset: float = 0.0
    df: int = DEFAULT_SPLINE_DF

    def __str__(self) -> str:
        text = f"{self.column} + {self.offset:g}" if self.offset else self.column
        for function in self.functions:
            has_df = function == "spline" and self.df != DEFAULT_SPLINE_DF
            text = f"{function}({text}, {self.df})" if has_df else f"{function}({text})"
        return text


# The variables of one term. The intercept has none.
type Product = tuple[Variable, ...]
INTERCEPT: Product = ()


@dataclass(frozen=True)
class RandomPart:
    """`(products | grouping)`, or with `||` unless `is_correlated`."""

    products: tuple[Product, ...]
    grouping: tuple[str, ...]
    is_correlated: bool


@dataclass(frozen=True)
class Formula:
    """`parameter ~ products + random_parts`."""

    text: str = field(compare=False)
    parameter: str
    products: tuple[Product, ...]
    random_parts: tuple[RandomPart, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of a table that it reads."""
        products = [*self.products, *(p for part in self.random_parts for p in part.products)]
        covariates = [variable.column for product in products for variable in product]
        groupings = [column for part in self.random_parts for column in part.grouping]
        return tuple(dict.fromkeys([*covariates, *groupings]))


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    """Parse `PARAMETER ~ TERMS`. Raise `InputError` for any other text."""
    try:
        return _Parser(text).parse_formula()
    except InputError as error:
        raise InputError(f"Cannot read the formula {text[:200]!r}. {error}") from None
    except SyntaxError as error:
        raise InputError(
            f"Cannot read the formula {text[:200]!r}. Check its operators and parentheses, and "
            "put backticks around a column name that has spaces."
        ) from error


def _merge_products(products: Iterable[Product]) -> list[Product]:
    """Keep the first of those that have the same variables."""
    merged: dict[frozenset[Variable], Product] = {}
    for product in products:
        merged.setdefault(frozenset(product), tuple(dict.fromkeys(product)))
    if len(merged) > MAX_TERM_COUNT:
        raise InputError(f"It has over {MAX_TERM_COUNT} terms. Use fewer interactions.")
    return list(merged.values())


def _cross_products(first: list[Product], second: list[Product]) -> list[Product]:
    return _merge_products(left + right for left in first for right in second)


def _remove_products(products: list[Product], removed: list[Product]) -> list[Product]:
    keys = set(map(frozenset, removed))
    return [product for product in products if frozenset(product) not in keys]


class _Parser:
    """Each name becomes a placeholder, so that it need not be a Python identifier."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._names: dict[str, str] = {}
        self._random_parts: list[RandomPart] = []

    def parse_formula(self) -> Formula:
        parameter, tilde, terms = self._text.partition("~")
        if not tilde or not re.fullmatch(_IDENTIFIER, parameter.strip()):
            raise InputError("Write one parameter, then ~, as in 'sensitivity ~ condition'.")
        if len(self._text) > MAX_TEXT_LENGTH:
            raise InputError(f"It is longer than {MAX_TEXT_LENGTH:,} characters.")
        source = " ".join(map(self._translate_token, _TOKEN.finditer(terms)))
        tree = parse_expression(source)
        # The root spans all of the source unless it stands in parentheses.
        if self._is_random_part(tree) and tree.col_offset == 0:
            raise InputError("Put parentheses around a random effect, as in (1 | subject).")
        products = self._read_sum(tree, allow_random=True)
        return Formula(self._text, parameter.strip(), products, tuple(self._random_parts))

    def _translate_token(self, token: re.Match[str]) -> str:
        if token["invalid"]:
            raise InputError(f"{token['invalid']!r} is not part of the syntax.")
        if symbol := token["symbol"]:
            return _PYTHON_SYMBOLS.get(symbol, symbol)
        placeholder = f"name{len(self._names)}"
        self._names[placeholder] = token["quoted"] or token["name"]
        return placeholder

    @staticmethod
    def _is_random_part(node: ast.expr) -> bool:
        return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr | ast.BitXor)

    def _read_sum(self, tree: ast.expr, *, allow_random: bool) -> tuple[Product, ...]:
        """The products by ascending order. The intercept is implied, unless it is removed."""

        def add_summands(node: ast.expr, products: list[Product]) -> list[Product]:
            match node:
                case ast.BinOp(left, ast.Add(), right):
                    return add_summands(right, add_summands(left, products))
                case ast.BinOp(left, ast.Sub(), ast.Constant(1)):
                    return _remove_products(add_summands(left, products), [INTERCEPT])
                case ast.BinOp(left, ast.Sub(), right):
                    return _remove_products(add_summands(left, products), self._expand_term(right))
                case ast.Constant(0) | ast.UnaryOp(ast.USub(), ast.Constant(1)):
                    return _remove_products(products, [INTERCEPT])
                case ast.Constant(1):
                    return _merge_products([*products, INTERCEPT])
                case ast.BinOp() if allow_random and self._is_random_part(node):
                    self._add_random_parts(node)
                    return products
            return _merge_products([*products, *self._expand_term(node)])

        return tuple(sorted(add_summands(tree, [INTERCEPT]), key=len))

    def _add_random_parts(self, node: ast.BinOp) -> None:
        products = self._read_sum(node.left, allow_random=False)
        if not products:
            raise InputError("A random effect needs a term before its |, as in (1 | subject).")
        is_correlated = isinstance(node.op, ast.BitOr)
        for grouping in self._expand_term(node.right):
            if any(variable.functions for variable in grouping):
                raise InputError("Name plain columns after a |, as in (1 | school/subject).")
            columns = tuple(variable.column for variable in grouping)
            self._random_parts.append(RandomPart(products, columns, is_correlated))

    def _expand_term(self, node: ast.expr) -> list[Product]:
        if self._is_random_part(node):
            raise InputError("Add each random effect in its own parentheses: ... + (1 | subject).")
        if not isinstance(node, ast.BinOp):
            return [(self._read_variable(node),)]
        left = self._expand_term(node.left)
        right = self._expand_term(node.right)
        match node.op:
            case ast.Add():
                return _merge_products([*left, *right])
            case ast.Sub():
                return _remove_products(left, right)
            case ast.Mult():
                return _merge_products([*left, *right, *_cross_products(left, right)])
            case ast.Div():
                outer = tuple(variable for product in left for variable in product)
                return _merge_products([*left, *_cross_products([outer], right)])
        return _cross_products(left, right)

    def _read_variable(self, node: ast.expr) -> Variable:
        match node:
            case ast.Name(placeholder):
                return Variable(self._names[placeholder])
            case ast.Call(ast.Name(placeholder), [argument, *_]):
                function = self._names[placeholder]
                require_known("function", [function], FUNCTIONS)
                return self._apply_function(function, self._read_argument(argument), node)
        raise InputError("A term is a column, or a function of one, such as log(trial).")

    def _read_argument(self, node: ast.expr) -> Variable:
        match node:
            case ast.BinOp(ast.Name(name), ast.Add(), ast.Constant(int() | float() as offset)):
                if not isfinite(offset):
                    raise InputError("The number that is added to a column is too large.")
                return Variable(self._names[name], offset=float(offset))
        return self._read_variable(node)

    def _apply_function(self, function: str, inner: Variable, call: ast.Call) -> Variable:
        if not set(inner.functions) <= set(NUMERIC_FUNCTIONS):
            raise InputError("C and spline cannot stand inside another function.")
        if function == "C" and (inner.functions or inner.offset):
            raise InputError("C takes a plain column, as in C(dose).")
        variable = replace(inner, functions=(*inner.functions, function))
        options = [*call.args[1:], *(keyword.value for keyword in call.keywords)]
        keywords = {self._names.get(str(keyword.arg)) for keyword in call.keywords}
        match options:
            case []:
                return variable
            case [ast.Constant(int(df))] if function == "spline" and keywords <= {"df"}:
                if 2 <= df <= MAX_SPLINE_DF:
                    return replace(variable, df=df)
        raise InputError(
            f"Only spline takes a second argument, df, from 2 to {MAX_SPLINE_DF}: "
            "spline(age, df=3)."
        )
