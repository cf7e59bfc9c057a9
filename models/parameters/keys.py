"""The keys by which users give a prior or a value to some terms of a variable.

`sensitivity_coefficient[age]` names one term, and `sensitivity_coefficient` all of them.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from cogfit.utils.errors import make_unknown_name_error


def list_keys(name: str, *labels: str | None) -> tuple[str, ...]:
    """The keys of the entry `labels` of the variable `name`, the most specific first."""
    present = [label for label in labels if label is not None]
    selections = [", ".join(present), *present] if present else []
    return (*dict.fromkeys(f"{name}[{selection}]" for selection in selections), name)


def find_setting[T](settings: Mapping[str, T], keys: Sequence[str]) -> tuple[str, T] | None:
    """The first of `keys` that `settings` has, ignoring spaces, as (the user's key, its value)."""
    items = {_remove_spaces(key): (key, value) for key, value in settings.items()}
    return next((items[key] for key in map(_remove_spaces, keys) if key in items), None)


def select_settings[T](settings: Mapping[str, T], keys: Iterable[str]) -> dict[str, T]:
    """Those of `settings` that are among `keys`, ignoring spaces."""
    valid_keys = set(map(_remove_spaces, keys))
    return {key: value for key, value in settings.items() if _remove_spaces(key) in valid_keys}


def require_known_keys(kind: str, names: Iterable[str], keys: Iterable[str]) -> None:
    valid_keys = {_remove_spaces(key): key for key in keys}
    for name in names:
        if _remove_spaces(name) not in valid_keys:
            raise make_unknown_name_error(kind, name, valid_keys.values())


def _remove_spaces(key: str) -> str:
    return re.sub(r"\s", "", str(key))
