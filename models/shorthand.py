"""The name of a learner as a model: `alcove` is short for `luce(magnitudes=alcove)`."""

import ast
from contextlib import suppress
from dataclasses import fields

from cogfit.models.specification import Spec, find_class, list_named_options
from cogfit.utils.errors import InputError
from cogfit.utils.syntax import parse_expression


def expand_shorthand(text: str) -> str:
    """Wrap a part that has a `default_rule` in that rule, which gets all but the part's options."""
    name, _, arguments = text.strip().partition("(")
    part = Spec
    with suppress(InputError):
        part = find_class(name.strip(), Spec)
    rule = getattr(part, "default_rule", "")
    if not rule:
        return text
    # This also validates the syntax.
    own_options = list_named_options(text) & {option.name for option in fields(part)}
    call = parse_expression(f"{rule}({arguments or ')'}")
    assert isinstance(call, ast.Call)
    own_keywords = [keyword for keyword in call.keywords if keyword.arg in own_options]
    account = ast.Call(ast.Name(part.__name__), [], own_keywords)
    rule_keywords = [keyword for keyword in call.keywords if keyword.arg not in own_options]
    call.keywords = [ast.keyword("magnitudes", account), *rule_keywords]
    return ast.unparse(call)
