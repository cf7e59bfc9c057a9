"""The exception for invalid input, and helpers that format its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Data, a name or a setting that cogfit cannot use. The message gives the remedy.

    Examples
    --------
    >>> try:
    ...     require_known("parameter", ["laps"], ["bias", "lapse"])
    ... except InputError as error:
    ...     print(error)
    Unknown parameter 'laps'. Did you mean 'lapse'? Valid names: bias, lapse.
    """


def format_names(names: Iterable[object], max_count: int = 12) -> str:
    texts = [str(name) for name in names]
    suffix = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix


def make_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> InputError:
    names = list(valid_names)
    close_matches = get_close_matches(str(name), names, n=1)
    hint = f" Did you mean {close_matches[0]!r}?" if close_matches else ""
    return InputError(
        f"Unknown {kind} {name!r}.{hint} Valid names: {format_names(names, 40) or 'none'}."
    )


def require_known(kind: str, names: Iterable[object], valid_names: Iterable[str]) -> None:
    valid_names = list(valid_names)
    for name in names:
        if name not in valid_names:
            raise make_unknown_name_error(kind, name, valid_names)
