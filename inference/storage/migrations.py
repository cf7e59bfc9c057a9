"""The headers of fits that were saved in earlier formats, rewritten to keep their meaning."""

import ast
import re
from typing import Any

type Header = dict[str, Any]


def migrate_header(header: Header, version: int) -> Header:
    """The header of a fit in format `version`, as the current format would hold it."""
    if version < 2:
        header = header | {
            "spec": _migrate_format_1_spec(header["spec"]),
            "fitted_priors": _parse_format_1_priors(header["priors"]),
            "active_bounds": [],
            "predictive_check": None,
        }
    return header


def _parse_format_1_priors(table: dict[str, list[str]]) -> dict[str, str]:
    """Format 1 has only the table for readers, with text such as "Beta(2, 2), cut to [0, 0.5]"."""
    priors = {}
    for name, description in zip(table["parameter"], table["prior"], strict=True):
        if match := re.match(r"\w+\([^)]*\)", description):
            priors[name] = match[0]
        elif not description.startswith("fixed"):
            # A relative parameter without contrasts has no number that its prior applies to.
            priors[name] = "Normal(0, 1)"
    return priors


def _migrate_format_1_spec(spec: str) -> str:
    """Format 1 had proportional drift alone, and a network whose inputs were bounded.

    Theories are recognized by their stored options, which a user's subclass inherits.
    """
    name, _, arguments = spec.partition("(")
    source = f"_({arguments}"
    call = ast.parse(source, mode="eval").body
    if not isinstance(call, ast.Call):
        raise ValueError(f"Cannot parse the theory {spec!r}.")
    options = {str(word.arg): ast.get_source_segment(source, word.value) for word in call.keywords}
    if {"anchor", "learner"} <= options.keys() and options.get("outcome") == "'rt'":
        options["fix"] = repr(ast.literal_eval(str(options["fix"])) | {"drift_exponent": 1})
    if {"magnitude_range", "cycle_limit"} <= options.keys():
        options["bounded"] = "True"
    return f"{name}({', '.join(f'{option}={text}' for option, text in options.items())})"
