"""JSON and JSON Lines: trials as objects, in arrays as jsPsych and JATOS save them."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from cogfit.datasets.io.headers import HeaderRule
from cogfit.utils.errors import InputError

# Numbers the arrays of a file that has several. JATOS exports one for each participant.
RESULT_COLUMN = "result"
_WHITESPACE = re.compile(r"\s*")


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*(\[\s*)*\{\s*"', text))


def parse_json(path: Path, text: str, rule: HeaderRule) -> pd.DataFrame:
    """Return one row per trial. The members of a nested object become columns `OUTER.INNER`."""
    documents = list(_iterate_documents(text))
    results = [_list_records(path, document, rule) for document in documents]
    frame = pd.json_normalize([record for records in results for record in records])
    if sum(len(records) > 1 for records in results) > 1 and RESULT_COLUMN not in frame:
        frame[RESULT_COLUMN] = [i for i, records in enumerate(results, 1) for _ in records]
    return frame


def _iterate_documents(text: str) -> Iterator[Any]:
    """Yield each of the concatenated JSON values in `text`."""
    decoder = json.JSONDecoder()
    end = 0
    while (start := _WHITESPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        document, end = decoder.raw_decode(text, start)
        yield document


def _list_records(path: Path, value: Any, rule: HeaderRule) -> list[dict[str, Any]]:
    """List the trials in `value`. They inherit the other members of an enclosing object."""
    if isinstance(value, list):
        return [record for item in value for record in _list_records(path, item, rule)]
    if not isinstance(value, dict):
        return []
    arrays = {key: item for key, item in value.items() if isinstance(item, list)}
    if rule.match_names(value):
        lengths = {len(array) for array in arrays.values()}
        is_columnar = len(arrays) == len(value) and len(lengths) == 1
        return pd.DataFrame(value).to_dict("records") if is_columnar else [value]
    nested = {key: _list_records(path, array, rule) for key, array in arrays.items()}
    keys = [key for key, records in nested.items() if any(map(rule.match_names, records))]
    if len(keys) > 1:
        raise InputError(f"{path} has trials under {keys[0]!r} and {keys[1]!r}. Keep one of them.")
    shared = {key: item for key, item in value.items() if key not in arrays}
    return [shared | record for record in nested[keys[0]]] if keys else [value]
