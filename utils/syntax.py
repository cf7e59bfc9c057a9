"""Parse users' text in Python's syntax, without executing it."""

import ast
import sys
from typing import Any

# Keeps the recursive walks of a tree far from the interpreter's recursion limit.
MAX_DEPTH = 100


def parse_source(source: str, mode: str) -> Any:
    """Like `ast.parse`, but every failure is a `SyntaxError`, as is nesting over `MAX_DEPTH`."""
    try:
        tree = ast.parse(source, mode=mode)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from error
    nodes: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        nodes = [child for node in nodes for child in ast.iter_child_nodes(node)]
        if any(map(_is_huge_integer, nodes)):
            raise SyntaxError("an integer is too large")
        if not nodes:
            return tree
    raise SyntaxError(f"it is nested more than {MAX_DEPTH} deep")


def _is_huge_integer(node: ast.AST) -> bool:
    """Whether `node` is an integer that no float can hold, and that may be too long to print."""
    value = node.value if isinstance(node, ast.Constant) else None
    return isinstance(value, int) and value > sys.float_info.max


def parse_expression(source: str) -> ast.expr:
    return parse_source(source.strip(), "eval").body
